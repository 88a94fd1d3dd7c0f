package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

func TestPrepareBoltReportsDamageInsteadOfCrashing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	if err := PrepareBolt(path); err != nil {
		t.Errorf("with no file: %v", err)
	}
	const page = 4096
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: page})
	if err != nil {
		t.Fatal(err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte("bucket"))
		for i := 0; i < 100 && err == nil; i++ {
			err = bucket.Put(fmt.Appendf(nil, "key-%03d", i), make([]byte, 500))
		}
		return err
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	holed := bytes.Clone(whole)
	clear(holed[bytes.Index(whole, []byte("key-050"))/page*page:][:page])

	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"whole":                {whole, nil},
		"empty":                {nil, nil},
		"cut in its head":      {whole[:100], ErrDamaged},
		"cut after its head":   {whole[:2*page], ErrDamaged},
		"all zeros":            {make([]byte, len(whole)), ErrDamaged},
		"with a page of zeros": {holed, ErrDamaged},
		"with a changed key":   {bytes.ReplaceAll(whole, []byte("key-050"), []byte("key-950")), ErrDamaged},
	} {
		if err := os.WriteFile(path, c.data, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := PrepareBolt(path); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

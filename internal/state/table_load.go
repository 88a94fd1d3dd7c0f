package state

import (
	"fmt"
	"reflect"
	"runtime"

	"github.com/tidwall/btree"
)

// maxDecoders bounds the batches that are in memory at once.
const maxDecoders = 8

// A recordBatch is part of a table, which one goroutine decodes.
type recordBatch[V any] struct {
	frameBatch
	records []record[V]
	decoded chan error
}

// load reads a table's records in batches. Other goroutines decode them, which is most of
// the work, and this one stores them in order.
func (t table[V]) load(s *Snapshot, r *frameReader, count int) error {
	decoders := min(2*runtime.GOMAXPROCS(0), maxDecoders)
	if r.archived {
		decoders = 1 // its reader watches the heap, and must see what each batch adds
	}
	pending := make(chan *recordBatch[V], decoders)
	for count > 0 {
		b := &recordBatch[V]{decoded: make(chan error, 1)}
		if len(pending) == decoders {
			b = <-pending // once stored, its buffers serve again
			if err := b.storeIn(t.tree(s)); err != nil {
				return err
			}
		}
		if err := r.readBatch(&b.frameBatch, count, r.recordLimit()); err != nil {
			return err
		}
		count -= len(b.values)
		go func() { b.decoded <- b.decode(r) }()
		pending <- b
	}
	close(pending)
	for b := range pending {
		if err := b.storeIn(t.tree(s)); err != nil {
			return err
		}
	}
	return nil
}

func (b *recordBatch[V]) decode(r *frameReader) error {
	b.records = b.records[:0]
	for i, encoded := range b.values {
		b.records = append(b.records, record[V]{})
		rec := &b.records[i]
		if err := r.decode(encoded, rec, r.recordLimit()); err != nil {
			return err
		}
		if value := reflect.ValueOf(&rec.Value).Elem(); r.archived && value.Kind() == reflect.Pointer && value.IsNil() {
			return fmt.Errorf("the record %.64q is null", rec.Key)
		}
	}
	return nil
}

// storeIn waits until the batch is decoded.
func (b *recordBatch[V]) storeIn(tree *btree.Map[string, V]) error {
	if err := <-b.decoded; err != nil {
		return err
	}
	for _, rec := range b.records {
		tree.Load(rec.Key, rec.Value)
	}
	return nil
}

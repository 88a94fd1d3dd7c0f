package consul

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// typeProviderState is the record in which the built-in provider keeps a key.
const typeProviderState = 14

// AuthorityKeys returns the built-in provider's private keys, in PEM, from an archive as
// Consul's API sends it. It keeps nothing else, so the archive may be of any size.
func AuthorityKeys(archive io.Reader) ([]string, error) {
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	for members := tar.NewReader(plain); ; {
		member, err := members.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", stateFile, err)
		}
		if member.Name == stateFile {
			return readAuthorityKeys(newRecordReader(members, func() int64 { return math.MaxInt32 }))
		}
	}
}

func readAuthorityKeys(r *recordReader) (keys []string, _ error) {
	decoder := codec.NewDecoder(r, messagePack)
	if err := decoder.Decode(&struct{}{}); err != nil {
		return nil, fmt.Errorf("its header: %w", r.explain(err))
	}
	for {
		typ, err := r.next()
		if errors.Is(err, io.EOF) {
			return keys, nil
		}
		if err != nil {
			return nil, err
		}
		if typ == typeProviderState {
			var state struct{ PrivateKey string }
			err = decoder.Decode(&state)
			keys = append(keys, state.PrivateKey)
		} else {
			r.allow(maxPlainRecordSize)
			err = decoder.Decode(new(codec.Raw))
		}
		if err != nil {
			return nil, fmt.Errorf("a record of type %d: %w", typ, r.explain(err))
		}
	}
}

package httpapi

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// minGzipSize is the smallest body that is compressed. A smaller one fits in the first
// packets of a connection, so compressing it would cost both ends time and save none.
const minGzipSize = 8 << 10

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return w
}}

// compress returns data as gzip, or nil if that saves under a third. Encrypted
// values save a quarter, which is not worth a client's time to undo.
func compress(data []byte) []byte {
	var out bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	w.Reset(nil) // so that the pool does not hold the buffer
	if out.Len() > len(data)/3*2 {
		return nil
	}
	return out.Bytes()
}

// wantsGzip reports whether a body should be compressed for this caller.
func (r *request) wantsGzip(data []byte) bool {
	return len(data) >= minGzipSize && acceptsGzip(r.Header)
}

func acceptsGzip(header http.Header) bool {
	for _, list := range header["Accept-Encoding"] {
		for item := range strings.SplitSeq(strings.ToLower(list), ",") {
			coding, weight, weighted := strings.Cut(strings.ReplaceAll(item, " ", ""), ";q=")
			if coding == "gzip" {
				q, _ := strconv.ParseFloat(weight, 64)
				return !weighted || q > 0
			}
		}
	}
	return false
}

// precompressed is a JSON body with what compress made of it, which callers share.
type precompressed struct{ plain, compressed []byte }

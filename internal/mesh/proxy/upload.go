package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
)

// maxKeptBytes is how much of a request's body is kept, so that it can be sent again.
const maxKeptBytes = 64 << 10

var errUploadStopped = errors.New("the request's body is no longer wanted")

// An upload is a request's body on its way upstream. A goroutine of its own reads from the caller,
// no faster than the upstream takes it, so an attempt can be given up while the caller is silent.
// The methods that an exchange calls take a nil upload for an empty body.
type upload struct {
	x *exchange

	mu      sync.Mutex
	changed sync.Cond
	// buffer holds the body from the offset start.
	buffer  []byte
	start   int64
	err     error // io.EOF once the caller has sent it all
	trailer http.Header
	reader  *uploadReader // of the current attempt
	keeping bool
	started bool
	stopped bool
}

// newUpload returns the body of x's request. If arrived is set, it can be read without waiting.
func newUpload(x *exchange, arrived bool) *upload {
	u := &upload{x: x}
	u.changed.L = &u.mu
	if arrived {
		u.buffer = make([]byte, x.request.ContentLength)
		u.started, u.keeping = true, true
		if _, u.err = io.ReadFull(x.request.Body, u.buffer); u.err == nil {
			u.err = io.EOF
		}
	}
	return u
}

// open returns a reader from the start of the body, for one attempt.
func (u *upload) open() *uploadReader {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reader = &uploadReader{upload: u}
	if !u.started {
		u.started = true
		go u.receive()
	}
	u.changed.Broadcast()
	return u.reader
}

func (u *upload) receive() {
	chunk := bodyBuffers.Get().(*[32 << 10]byte)
	defer bodyBuffers.Put(chunk)
	for u.awaitDemand() {
		n, err := u.x.request.Body.Read(chunk[:])
		u.x.activity.touch()
		if err != nil && !errors.Is(err, io.EOF) {
			u.x.abort(newFailure(causeBadRequest, "cannot read the request's body: %v", err))
		}
		u.store(chunk[:n], err)
	}
}

// awaitDemand waits until all that has come has been read, and reports whether to receive more.
func (u *upload) awaitDemand() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for !u.stopped && u.err == nil && (u.reader == nil || u.reader.offset < u.end()) {
		u.changed.Wait()
	}
	if u.stopped || u.err != nil {
		return false
	}
	if !u.keeping || len(u.buffer) > maxKeptBytes {
		u.start, u.buffer, u.keeping = u.end(), u.buffer[:0], false
	}
	return true
}

func (u *upload) store(data []byte, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.buffer, u.err = append(u.buffer, data...), err
	if errors.Is(err, io.EOF) {
		u.trailer = u.x.request.Trailer.Clone()
		cleanHeader(u.trailer)
	}
	u.changed.Broadcast()
}

func (u *upload) end() int64 { return u.start + int64(len(u.buffer)) }

// update changes the upload under its lock, unless it is nil.
func (u *upload) update(change func()) {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		change()
		u.changed.Broadcast()
	}
}

func (u *upload) keep()        { u.update(func() { u.keeping = true }) }
func (u *upload) discardKept() { u.update(func() { u.keeping = false }) }
func (u *upload) stop()        { u.update(func() { u.stopped = true }) }

// rewind ends the current attempt's reading if the body can be sent again, and reports whether so.
func (u *upload) rewind() bool {
	possible := true
	u.update(func() {
		if possible = u.start == 0; possible {
			u.reader = nil
		}
	})
	return possible
}

// complete reports whether the caller has sent all of the body.
func (u *upload) complete() bool {
	done := true
	u.update(func() { done = errors.Is(u.err, io.EOF) })
	return done
}

// size returns how much the caller has sent.
func (u *upload) size() (n int64) {
	u.update(func() { n = u.end() })
	return n
}

// An uploadReader reads an upload until it is closed, or the next attempt opens another.
type uploadReader struct {
	*upload
	offset int64
	// trailerTo, if set, is given the trailer before the end is reported.
	trailerTo http.Header
}

func (r *uploadReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.reader == r && !r.stopped && r.offset == r.end() && r.err == nil {
		r.changed.Wait()
	}
	if r.reader != r || r.stopped {
		return 0, errUploadStopped
	}
	n := copy(p, r.buffer[r.offset-r.start:])
	r.offset += int64(n)
	if r.offset < r.end() {
		return n, nil
	}
	r.changed.Broadcast()
	if r.trailerTo != nil {
		for name, values := range r.trailer {
			r.trailerTo[name] = values
		}
	}
	return n, r.err
}

// Close makes a Read that is waiting return.
func (r *uploadReader) Close() error {
	r.update(func() {
		if r.reader == r {
			r.reader = nil
		}
	})
	return nil
}

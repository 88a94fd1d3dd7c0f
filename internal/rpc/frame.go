package rpc

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// A frame is a prefix, a head and a body. The prefix has a type byte, a 64-bit call
// number, and the 32-bit lengths of the other two, which are CBOR.
//
// Muster frames its own calls, and does not use net/rpc or a stream multiplexer, for
// three reasons. A server forwards a body without decoding it. It learns a request's
// size from the prefix, so it can refuse one before it spends memory on it. And small
// frames of many calls share one write to the socket (see link).
const framePrefixSize = 1 + 8 + 4 + 4

type frameType byte

const (
	frameHello frameType = iota + 1
	frameRequest
	frameReply
	frameCancel
	framePing
	framePong
	framePull
	frameChunk // its body is plain bytes
)

// Limits on what follows a frame's prefix, in bytes.
const (
	maxHelloSize   = 4 << 10
	maxRequestSize = 32 << 20
	maxReplySize   = math.MaxInt32
	// maxRequestWeight bounds the memory that a request takes once it is decoded.
	maxRequestWeight = 128 << 20
)

type frame struct {
	typ        frameType
	call       uint64
	head, body codec.Raw
}

// newFrame encodes head and body, either of which may be nil.
func newFrame(typ frameType, head, body any, limit int) (frame, error) {
	f := frame{typ: typ}
	var err error
	if f.head, err = encode(head); err != nil {
		return f, err
	}
	if f.body, err = encode(body); err != nil {
		return f, err
	}
	return f, checkSize(int64(len(f.head))+int64(len(f.body)), limit)
}

func encode(value any) (codec.Raw, error) {
	if raw, ok := alreadyEncoded(value); ok || value == nil {
		return raw, nil
	}
	return codec.Marshal(value)
}

func alreadyEncoded(value any) (codec.Raw, bool) {
	if shared, ok := value.(Encoded); ok {
		return codec.Raw(shared), true
	}
	raw, ok := value.(codec.Raw)
	return raw, ok
}

// encodeSized encodes a large value whose size is roughly known. It allocates the
// buffer once, which avoids the copies that a growing one makes.
func encodeSized(value any, size int64) (codec.Raw, error) {
	if raw, ok := alreadyEncoded(value); ok {
		return raw, nil
	}
	out := bytes.NewBuffer(make([]byte, 0, size+size/8))
	err := codec.MarshalTo(out, value)
	return out.Bytes(), err
}

func checkSize(size int64, limit int) error {
	if size > int64(limit) {
		return model.ErrTooLarge.Errorf("RPC message too large: %d bytes, and the limit is %d", size, limit)
	}
	return nil
}

// payload returns the body for op.Decode.
func (f frame) payload() any {
	if len(f.body) == 0 {
		return nil
	}
	return f.body
}

func (f frame) appendPrefix(out []byte) []byte {
	out = append(out, byte(f.typ))
	out = binary.BigEndian.AppendUint64(out, f.call)
	out = binary.BigEndian.AppendUint32(out, uint32(len(f.head)))
	return binary.BigEndian.AppendUint32(out, uint32(len(f.body)))
}

func (f frame) appendTo(out []byte) []byte {
	return append(append(f.appendPrefix(out), f.head...), f.body...)
}

// A prefix is what is known of a frame before its head and body are read.
type prefix struct {
	typ            frameType
	call           uint64
	headSize, size int64
}

// readFrame reads exactly one frame, and no byte beyond it.
func readFrame(r io.Reader, limit int) (frame, error) {
	p, err := readPrefix(r, limit)
	if err != nil {
		return frame{}, err
	}
	return p.readRest(r)
}

func readPrefix(r io.Reader, limit int) (prefix, error) {
	var data [framePrefixSize]byte
	if _, err := io.ReadFull(r, data[:]); err != nil {
		return prefix{}, err
	}
	p := prefix{typ: frameType(data[0]), call: binary.BigEndian.Uint64(data[1:])}
	p.headSize = int64(binary.BigEndian.Uint32(data[9:]))
	p.size = p.headSize + int64(binary.BigEndian.Uint32(data[13:]))
	return p, checkSize(p.size, limit)
}

// readRest reads the head and the body. It grows its buffer as bytes arrive, so that
// a prefix which only claims a large size costs little memory.
func (p prefix) readRest(r io.Reader) (frame, error) {
	const firstStep, growth = 1 << 20, 8
	var data []byte
	for step := int64(firstStep); int64(len(data)) < p.size; step *= growth {
		larger := make([]byte, min(step, p.size))
		copied := copy(larger, data)
		if _, err := io.ReadFull(r, larger[copied:]); err != nil {
			return frame{}, err
		}
		data = larger
	}
	return frame{p.typ, p.call, data[:p.headSize], data[p.headSize:]}, nil
}

package dnsapi

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"sync/atomic"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
)

const (
	headerSize = 12
	// batchSize is the most queries that one system call reads.
	batchSize = 32
	// maxBatches is how many batches of a socket are answered at once, given as many processors.
	maxBatches = 8
	// maxSpareWorkers is how many goroutines stay after a burst of queries that waited.
	maxSpareWorkers = 64
)

// A udpListener reads the queries that have arrived, answers them in turn, and sends the
// replies together. The library starts a goroutine for each query, which costs several
// times what answering it does.
//
// A query that has to wait keeps its goroutine, and first hands the batch to another.
// So it delays no other query.
type udpListener struct {
	server  *Server
	socket  udpSocket
	toSpare chan *udpBatch
	spares  atomic.Int64
}

// A udpBatch belongs to one goroutine at a time.
type udpBatch struct {
	queries, replies [batchSize]ipv4.Message
	unanswered       []ipv4.Message // of queries
	unsent           int            // of replies
}

func (s *Server) serveUDP(socket udpSocket) {
	l := &udpListener{server: s, socket: socket, toSpare: make(chan *udpBatch)}
	for range min(runtime.GOMAXPROCS(0), maxBatches) {
		batch := &udpBatch{}
		for i := range batchSize {
			batch.queries[i].Buffers = [][]byte{make([]byte, maxQuerySize)}
			batch.replies[i].Buffers = [][]byte{nil}
		}
		go l.work(batch)
	}
}

// work answers queries until the socket is closed, or this goroutine is no longer needed.
func (l *udpListener) work(batch *udpBatch) {
	memory := newScratch()
	memory.beforeWait = func() {
		if batch != nil {
			l.handOver(batch)
			batch = nil
		}
	}
	for batch != nil && l.fill(batch) {
		query := batch.unanswered[0]
		batch.unanswered = batch.unanswered[1:]
		// The query is unpacked before any wait, after which another goroutine reuses its buffer.
		reply := l.server.answerPacket(query.Buffers[0][:query.N], ipOf(query.Addr), memory)
		switch {
		case reply == nil:
		case batch == nil:
			l.send([]ipv4.Message{{Buffers: [][]byte{reply}, Addr: query.Addr}})
		default:
			out := &batch.replies[batch.unsent]
			out.Buffers[0], out.Addr = append(out.Buffers[0][:0], reply...), query.Addr
			batch.unsent++
		}
		if batch == nil {
			batch = l.awaitBatch()
		}
	}
}

// fill returns once a batch has a query to answer, or false if the socket is closed.
func (l *udpListener) fill(batch *udpBatch) bool {
	for len(batch.unanswered) == 0 {
		l.send(batch.replies[:batch.unsent])
		batch.unsent = 0
		switch n, err := l.socket.ReadBatch(batch.queries[:], 0); {
		case errors.Is(err, net.ErrClosed):
			return false
		case err != nil:
			l.server.warn("cannot read a DNS query", "error", err)
		default:
			batch.unanswered = batch.queries[:n]
		}
	}
	return true
}

// send skips a reply that cannot be sent. A client that has gone is not worth a log line.
func (l *udpListener) send(replies []ipv4.Message) {
	for len(replies) > 0 {
		sent, _ := l.socket.WriteBatch(replies, 0)
		replies = replies[max(sent, 1):]
	}
}

func (l *udpListener) handOver(batch *udpBatch) {
	select {
	case l.toSpare <- batch:
	default:
		go l.work(batch)
	}
}

// awaitBatch returns the next batch that is handed over, or nil if enough goroutines wait for one.
func (l *udpListener) awaitBatch() *udpBatch {
	defer l.spares.Add(-1)
	if l.spares.Add(1) > maxSpareWorkers {
		return nil
	}
	select {
	case batch := <-l.toSpare:
		return batch
	case <-l.server.ctx.Done():
		return nil
	}
}

// answerPacket returns nil for a packet that deserves no reply.
func (s *Server) answerPacket(packet []byte, client netip.Addr, memory *scratch) []byte {
	if len(packet) < headerSize {
		return nil
	}
	field := func(i int) uint16 { return binary.BigEndian.Uint16(packet[2*i:]) }
	head := dns.Header{Id: field(0), Bits: field(1), Qdcount: field(2), Ancount: field(3), Nscount: field(4), Arcount: field(5)}
	query, rcode := new(dns.Msg), dns.RcodeFormatError
	switch dns.DefaultMsgAcceptFunc(head) {
	case dns.MsgIgnore:
		return nil
	case dns.MsgRejectNotImplemented:
		rcode = dns.RcodeNotImplemented
	case dns.MsgAccept:
		if query.Unpack(packet) == nil {
			return s.answer(query, Caller{Addr: client}, memory)
		}
	}
	_ = query.Unpack(packet[:headerSize]) // A header alone always parses.
	return failure(query, rcode)
}

// Package dnsapi answers DNS queries for nodes, services and prepared queries,
// and passes other names to recursors.
//
// A query's name is parsed (name.go), looked up (catalog.go), turned into
// records (node.go, service.go, reverse.go, zone.go) and cut to the size that
// the client accepts (pack.go).
package dnsapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/miekg/dns"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"muster/internal/view"
)

var (
	domainTimer  = []string{"dns", "domain_query"}
	reverseTimer = []string{"dns", "ptr_query"}
)

// Options are the parts of a Server that a reload cannot change.
type Options struct {
	NodeName   string
	Datacenter string
	Views      *view.Cache
	Token      func() string // the ACL token for lookups; asked for on each one
	Logger     *slog.Logger
}

// Server answers queries on any number of addresses.
type Server struct {
	options  Options
	settings atomic.Pointer[settings]

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	overloaded context.Context // has ended already

	queries   atomic.Int64
	forwarded *semaphore.Weighted
	abroad    *semaphore.Weighted
	executing *semaphore.Weighted
	reversing *semaphore.Weighted

	misses   *lru.Cache[missingName, struct{}] // confirmed by a server, and valid while their list lacks them
	warnings *rate.Limiter
	sockets  []io.Closer
}

// scratch is the memory that one query borrows.
type scratch struct {
	packet   []byte
	shuffler shuffler
	// beforeWait is called whenever the query is about to wait for a server or a recursor.
	beforeWait func()
}

func newScratch() *scratch {
	return &scratch{packet: make([]byte, dns.DefaultMsgSize), beforeWait: func() {}}
}

// New returns a server that does not listen yet.
func New(options Options, initial Settings) (*Server, error) {
	s := &Server{
		options:   options,
		forwarded: semaphore.NewWeighted(maxOfOneKind),
		abroad:    semaphore.NewWeighted(maxOfOneKind),
		executing: semaphore.NewWeighted(maxOfOneKind),
		reversing: semaphore.NewWeighted(maxOfOneKind),
		warnings:  rate.NewLimiter(1, 5),
	}
	s.misses, _ = lru.New[missingName, struct{}](maxRememberedMisses) // fails only for a size below 1
	if err := s.Reload(initial); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	overloaded, end := context.WithCancelCause(s.ctx)
	end(errors.New("too many DNS queries are waiting already"))
	s.overloaded = overloaded
	return s, nil
}

// Reload replaces the settings, or keeps the old ones and returns why.
// A query that is being answered finishes under those it began with.
func (s *Server) Reload(next Settings) error {
	compiled, err := compile(next)
	if err != nil {
		return err
	}
	s.settings.Store(compiled)
	return nil
}

// Listen serves UDP and TCP at addr, a host and port, until Close.
func (s *Server) Listen(addr string) error {
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		udp.Close()
		return err
	}
	s.serve(udp.(*net.UDPConn), tcp)
	return nil
}

func (s *Server) serve(udp *net.UDPConn, tcp net.Listener) {
	s.sockets = append(s.sockets, udp, tcp)
	s.serveUDP(newUDPSocket(udp))
	s.serveTCP(tcp)
}

// Close stops listening and abandons the lookups in progress.
func (s *Server) Close() {
	s.cancel()
	for _, socket := range s.sockets {
		socket.Close()
	}
}

// answer returns the reply to a query, which may lie in memory.
func (s *Server) answer(query *dns.Msg, caller Caller, memory *scratch) (packet []byte) {
	defer func() {
		if fault := recover(); fault != nil {
			s.warn("DNS query caused a panic", "query", query.Question, "panic", fmt.Sprint(fault), "stack", string(debug.Stack()))
			packet = failure(query, dns.RcodeServerFailure)
		}
	}()
	// The library checks the header's count of questions, not that one follows.
	if len(query.Question) != 1 {
		return failure(query, dns.RcodeFormatError)
	}
	dropRecords(query)
	r := request{
		server: s, settings: s.settings.Load(), scratch: memory,
		query: query, edns: query.IsEdns0(), client: caller.Addr, tcp: caller.TCP, token: caller.Token,
	}
	defer s.queries.Add(-1)
	r.excess = s.queries.Add(1) > maxWaiting
	timer := domainTimer
	if query.Question[0].Qtype == dns.TypePTR {
		timer = reverseTimer
	}
	defer metrics.MeasureSince(timer, time.Now())
	packet, err := r.respond()
	if err != nil {
		s.warn("DNS query failed", "name", query.Question[0].Name, "error", err)
		packet, _ = r.pack(answer{rcode: dns.RcodeServerFailure})
	}
	return packet
}

// failure is the reply to a query that is too broken for a request.
func failure(query *dns.Msg, rcode int) []byte {
	packet, _ := new(dns.Msg).SetRcode(query, rcode).Pack() // It holds only what was unpacked.
	return packet
}

// warn logs at a limited rate, since an outage fails every query.
func (s *Server) warn(text string, args ...any) {
	if s.ctx.Err() == nil && s.warnings.Allow() {
		s.options.Logger.Warn(text, args...)
	}
}

// request is one query being answered.
type request struct {
	*settings
	*scratch
	excess bool // too many queries are open for this one to wait
	server *Server
	query  *dns.Msg
	edns   *dns.OPT // nil if the client sent none
	client netip.Addr
	tcp    bool
	token  *string // nil for the agent's own

	aliases         []string // the host names followed so far
	recursorsFailed bool     // so the client does not wait for them once per host name
}

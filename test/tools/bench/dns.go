//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

var webQuestion = new(dns.Msg).SetQuestion("web.service.consul.", dns.TypeA)

// sameOrderLimit is far more answers than could end with one address by chance.
const sameOrderLimit = 20

type dnsWorker struct {
	net.Conn
	query, packet []byte
	id            uint16

	shuffled bool // whether answers must vary, and hold several records
	last     netip.Addr
	repeats  int
}

func dnsLoad(addr string, shuffled bool) load {
	return func() (worker, error) {
		query, err := webQuestion.Pack()
		if err != nil {
			return nil, err
		}
		conn, err := net.Dial("udp", addr)
		return &dnsWorker{Conn: conn, query: query, packet: make([]byte, dns.MinMsgSize), shuffled: shuffled}, err
	}
}

func (w *dnsWorker) request() error {
	w.id++
	binary.BigEndian.PutUint16(w.query, w.id)
	if err := w.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	if _, err := w.Write(w.query); err != nil {
		return err
	}
	n, err := w.Read(w.packet)
	if err != nil {
		return err
	}
	var reply dns.Msg
	if err := reply.Unpack(w.packet[:n]); err != nil {
		return err
	}
	return w.check(&reply)
}

func (w *dnsWorker) check(reply *dns.Msg) error {
	least := 1
	if w.shuffled {
		least = 3
	}
	if reply.Id != w.id || reply.Rcode != dns.RcodeSuccess || len(reply.Answer) < least {
		return fmt.Errorf("the answer is %v", reply)
	}
	var addr netip.Addr
	for _, record := range reply.Answer {
		a, isA := record.(*dns.A)
		if isA {
			addr, _ = netip.AddrFromSlice(a.A.To4())
		}
		if !isA || !instanceAddresses.Contains(addr) {
			return fmt.Errorf("the answer holds %v", record)
		}
	}
	if w.repeats++; addr != w.last {
		w.last, w.repeats = addr, 0
	}
	if w.shuffled && w.repeats > sameOrderLimit {
		return errors.New("the answers are not shuffled")
	}
	return nil
}

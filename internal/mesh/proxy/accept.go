package proxy

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"muster/internal/mesh/plan"
)

// socketName identifies a listener from one plan to the next.
type socketName struct{ network, address string }

// An acceptor is a listener's open socket.
type acceptor struct {
	name   socketName
	role   plan.Role
	socket net.Listener
	open   atomic.Int64 // connections
}

// openListeners makes the open sockets those that c names.
func (p *Proxy) openListeners(c *config) error {
	for name, a := range p.acceptors {
		if l := c.listeners[name]; l == nil || l.Role != a.role {
			a.close()
			delete(p.acceptors, name)
			p.log.Info("Stopped listening", "address", name.address)
		}
	}
	if p.draining.Load() {
		return nil
	}
	var errs []error
	for name, l := range c.listeners {
		if p.acceptors[name] == nil {
			socket, err := listen(name)
			if err != nil {
				if !l.Optional {
					errs = append(errs, err)
				}
				continue
			}
			a := &acceptor{name: name, role: l.Role, socket: socket}
			p.acceptors[name] = a
			p.log.Info("Listening", "role", l.Role, "address", name.address)
			go p.accept(a)
		}
		if name.network == "unix" && l.SocketMode != 0 {
			errs = append(errs, os.Chmod(name.address, fs.FileMode(l.SocketMode)))
		}
	}
	return errors.Join(errs...)
}

func listen(name socketName) (net.Listener, error) {
	if name.network == "unix" {
		if err := removeStaleSocket(name.address); err != nil {
			return nil, err
		}
	}
	return net.Listen(name.network, name.address)
}

// removeStaleSocket removes what a killed proxy left. Any other file stays, and listening fails.
func removeStaleSocket(path string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := net.DialTimeout("unix", path, time.Second)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return os.Remove(path)
		}
		if err == nil {
			conn.Close()
			return fmt.Errorf("listen unix %s: another program is listening there", path)
		}
	}
	return nil
}

func (p *Proxy) accept(a *acceptor) {
	for {
		conn, err := a.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of file descriptors, most likely
			p.warn("Cannot accept a connection", "address", a.name.address, "error", err)
			time.Sleep(50 * time.Millisecond)
			continue
		}
		open := a.open.Add(1)
		go func() {
			defer a.open.Add(-1)
			p.serve(a, conn, int(open))
		}()
	}
}

func (a *acceptor) close() { a.socket.Close() }

package limit

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

type excessKey struct{}

// RefuseExcess has a server answer 429 on the connections that came past a Conns limit.
func RefuseExcess(server *http.Server) {
	server.ConnContext = func(ctx context.Context, accepted net.Conn) context.Context {
		if err := Excess(accepted); err != nil {
			return context.WithValue(ctx, excessKey{}, err)
		}
		if plain, ok := accepted.(*conn); ok {
			return context.WithValue(ctx, plainConnKey{}, plain)
		}
		return ctx
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err, refused := r.Context().Value(excessKey{}).(error); refused {
			w.Header().Set("Connection", "close")
			http.Error(w, err.Error(), http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// BoundHandshakes closes a server's TLS connections whose handshake takes longer
// than timeout, unless that is zero.
func BoundHandshakes(server *http.Server, timeout time.Duration) {
	if timeout <= 0 {
		return
	}
	if server.ReadHeaderTimeout > 0 {
		// net/http holds the handshake to this timeout as well.
		server.ReadHeaderTimeout = max(server.ReadHeaderTimeout, timeout)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		secure, ok := conn.(*tls.Conn)
		if !ok || state != http.StateNew {
			return
		}
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			_ = secure.HandshakeContext(ctx) // net/http shares this handshake, and reports its failure
		}()
	}
}

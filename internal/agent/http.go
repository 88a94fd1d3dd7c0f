package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"muster/internal/api/httpapi"
	"muster/internal/config"
	"muster/internal/lib/logging"
	"muster/internal/model"
	"muster/internal/security/limit"
)

// drainTime is how long a stopping agent waits for requests to finish. It waits twice: before it
// cancels the blocking queries, and after.
const drainTime = 250 * time.Millisecond

func (a *Agent) startHTTP() error {
	a.api = httpapi.New(httpapi.Options{
		NodeName:     a.cfg.Node.Name,
		Datacenter:   a.cfg.Datacenter,
		Logger:       a.named("http"),
		Agent:        a,
		Router:       a.router,
		Doctor:       a.newDoctor(),
		Views:        a.views,
		Leaves:       a.leaves,
		Plans:        a.plans,
		Local:        a.local,
		LAN:          a.lan,
		WAN:          a.wan,
		Rights:       a.rights,
		DefaultToken: a.defaultToken,
		ACLs:         a.httpACLs(),
		Log:          a.log,
		Audit:        a.audit,
		Metrics:      a.metrics,
		DataDir:      a.dataPath(),
		EnableDebug:  a.cfg.HTTP.EnableDebug,
		CAEnabled:    a.cfg.CA.Enabled,

		DefaultIntentionPolicy: a.cfg.DefaultIntentionPolicy,
	}, httpSettings(a.cfg))
	a.onReload(func(cfg *config.Config) { a.api.Reload(httpSettings(cfg)) })

	if err := a.listenHTTP(a.cfg.HTTP.Listeners, nil); err != nil {
		return fmt.Errorf("cannot serve HTTP: %w", err)
	}
	if err := a.listenHTTP(a.cfg.HTTP.TLSListeners, a.tls.HTTPS()); err != nil {
		return fmt.Errorf("cannot serve HTTPS: %w", err)
	}
	return nil
}

func (a *Agent) listenHTTP(addresses []config.Listener, secure *tls.Config) error {
	handler, err := a.withUI(a.api)
	if err != nil {
		return err
	}
	server := a.newHTTPServer(a.limits.http.Wrap(a.api.CheckOrigins(handler)))
	if secure != nil {
		limit.BoundHandshakes(server, a.cfg.Limits.HTTPSHandshakeTimeout)
	}
	for _, address := range addresses {
		listener, err := listen(address, a.cfg.HTTP.UnixSockets)
		if err != nil {
			return err
		}
		listener = a.limits.httpConns.Watch(listener)
		if secure != nil {
			listener = tls.NewListener(listener, secure)
		}
		go a.serveHTTP(server, listener)
	}
	return nil
}

func httpSettings(cfg *config.Config) httpapi.Settings {
	return httpapi.Settings{
		ResponseHeaders:   cfg.HTTP.ResponseHeaders,
		BlockEndpoints:    cfg.HTTP.BlockEndpoints,
		AllowWritesFrom:   cfg.HTTP.AllowWriteFrom,
		ACLDefaultPolicy:  cfg.ACL.DefaultPolicy,
		DefaultWait:       cfg.RPC.DefaultQueryTime,
		MaxWait:           cfg.RPC.MaxQueryTime,
		DiscoveryMaxStale: cfg.HTTP.DiscoveryMaxStale,
		MaxValueSize:      int64(cfg.Limits.KVMaxValueBytes),
		MaxTxnSize:        int64(cfg.Limits.TxnMaxRequestBytes),
		TranslateWAN:      cfg.TranslateWANAddrs,
		AllowUnprintable:  cfg.HTTP.AllowUnprintableKeys,
		Origins:           httpOrigins(cfg),
		DisableCache:      !cfg.HTTP.UseCache,
	}
}

// newHTTPServer returns a server that stops with the agent.
func (a *Agent) newHTTPServer(handler http.Handler) *http.Server {
	requests, release := context.WithCancelCause(context.Background())
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: a.cfg.HTTP.ReadHeaderTimeout,
		IdleTimeout:       a.cfg.HTTP.IdleTimeout,
		MaxHeaderBytes:    a.cfg.HTTP.MaxHeaderBytes,
		ErrorLog:          logging.StdLogger(a.named("http"), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return requests },
	}
	limit.RefuseExcess(server)
	drain := func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = server.Shutdown(ctx) // whatever is left is dealt with next
	}
	a.onStop(func() {
		drain()
		release(model.ErrUnreachable.Errorf("the agent is shutting down"))
		drain()
		server.Close()
	})
	return server
}

func (a *Agent) serveHTTP(server *http.Server, listener net.Listener) {
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		a.end(fmt.Errorf("serving HTTP on %s: %w", listener.Addr(), err))
	}
}

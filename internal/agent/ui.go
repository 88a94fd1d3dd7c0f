package agent

import (
	"net/http"
	"slices"
	"strings"

	"muster/internal/api/ui"
	"muster/internal/lib/version"
)

// withUI puts the web UI, if it is on, in front of the API.
func (a *Agent) withUI(api http.Handler) (http.Handler, error) {
	if !a.cfg.HTTP.UI {
		return api, nil
	}
	return ui.Mount(api, ui.Options{
		Path: a.cfg.HTTP.UIContentPath, Datacenter: a.cfg.Datacenter, Version: version.Muster, ACLs: a.cfg.ACL.Enabled,
		Headers: func() map[string]string { return a.Config().HTTP.ResponseHeaders },
		SocketBlocked: func() bool {
			covers := func(prefix string) bool { return strings.HasPrefix(ui.SocketPath, prefix) } //nolint:gocritic // the order is right
			return slices.ContainsFunc(a.Config().HTTP.BlockEndpoints, covers)
		},
		Queries: a.limits.http.Wrap(api), Logger: a.named("http"),
	})
}

package op

import "muster/internal/model"

// Introduction is a client's first request, when it has neither a token nor the gossip key.
type Introduction struct {
	JWT         string
	Certificate CertificateRequest
}

// Welcome is all that the client needs in order to join.
type Welcome struct {
	Settings    model.AgentSettings
	Certificate Certificate
}

// Introduce is the servers' side of auto_config. A node gets the same token each time.
var Introduce = action(Action[Introduction, Welcome]{
	Name:       "AutoConfig.Introduce",
	Public:     "the caller has no token yet, and shows a JWT that the servers are configured to trust",
	Repeatable: true,
})

package auth

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"

	"muster/internal/model"
	"muster/internal/state"
)

// Each token is a login's, with a service identity of its own.
func BenchmarkTokenCheck(b *testing.B) {
	for _, c := range []struct{ stored, inUse int }{{1_000, 1_000}, {100_000, 1_000}, {100_000, 100_000}} {
		var set model.ACLSet
		for n := range c.stored {
			token := &model.Token{AccessorID: uuid.NewString(), SecretID: uuid.NewString(), Local: true, AuthMethod: "jobs"}
			token.ServiceIdentities = []model.ServiceIdentity{{ServiceName: fmt.Sprint("service-", n)}}
			set.Tokens = append(set.Tokens, token)
		}
		log := &state.Direct{Store: state.NewStore()}
		if _, err := state.CopyACLs.Submit(b.Context(), log, set); err != nil {
			b.Fatal(err)
		}
		tokens, err := OpenTokens(Secrets{}, "")
		if err != nil {
			b.Fatal(err)
		}
		resolver := NewStateResolver(NewResolver(Options{Datacenter: "dc1", Primary: "dc1", Tokens: tokens}), func() bool { return true })
		b.Run(fmt.Sprintf("stored=%d/in-use=%d", c.stored, c.inUse), func(b *testing.B) {
			for b.Loop() {
				if _, err := resolver.RightsIn(log.Store.Snapshot(), set.Tokens[rand.IntN(c.inUse)].SecretID); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

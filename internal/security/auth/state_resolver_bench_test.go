package auth

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// The tokens are logins of 200 services, or each has a service of its own.
func BenchmarkTokenCheck(b *testing.B) {
	for _, c := range []struct{ stored, inUse, services int }{
		{1_000, 1_000, 200}, {100_000, 1_000, 200}, {100_000, 100_000, 200}, {100_000, 100_000, 100_000},
	} {
		b.Run(fmt.Sprintf("stored=%d/in-use=%d/services=%d", c.stored, c.inUse, c.services), func(b *testing.B) {
			resolver, log, tokens := resolverWithLogins(b, c.stored, c.services)
			secrets := make([]string, c.inUse)
			for i := range secrets {
				secrets[i] = tokens[i].SecretID
				_, err := resolver.RightsIn(log.Store.Snapshot(), secrets[i])
				require.NoError(b, err)
			}
			for b.Loop() {
				if _, err := resolver.RightsIn(log.Store.Snapshot(), secrets[rand.IntN(c.inUse)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package compile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// largeWorld has many services, with three instances each.
type largeWorld struct {
	fakeWorld
	services []model.VirtualIPs
}

func (w *largeWorld) Services() ([]model.VirtualIPs, error)         { return w.services, nil }
func (w *largeWorld) Instances(Selection) ([]model.Instance, error) { return w.instances, nil }

// BenchmarkWholeMesh compiles and compares the two kinds of plan that cover every service. The
// time for each service should not grow with their number.
func BenchmarkWholeMesh(b *testing.B) {
	for _, kind := range []string{model.KindMeshGateway, model.KindConnectProxy} {
		for _, services := range []int{100, 1_000, 10_000} {
			b.Run(fmt.Sprint(kind, "/", services), func(b *testing.B) {
				world := &largeWorld{fakeWorld: fakeWorld{entries: entry.Set{}, defaultAllow: true}}
				for i := range services {
					world.services = append(world.services, model.VirtualIPs{Service: fmt.Sprint("s", i), Automatic: fmt.Sprintf("240.0.%d.%d", i>>8, i&255)})
				}
				for i := range 3 {
					world.instances = append(world.instances, instanceOf(b, []string{"s", fmt.Sprintf("10.0.0.%d:1", i)}))
				}
				registration := register(b, kind, "web", `{"Mode": "transparent"}`)
				var last *plan.Plan
				for b.Loop() {
					next, err := Plan(world, registration)
					require.NoError(b, err)
					plan.Diff(last, next)
					last = next
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*services), "ns/service")
			})
		}
	}
}

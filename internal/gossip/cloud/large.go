//go:build cloud

package cloud

import (
	"context"
	"io"
	"log"

	"github.com/hashicorp/go-discover/provider/azure"
	"github.com/hashicorp/go-discover/provider/gce"
	"github.com/hashicorp/go-discover/provider/k8s"
)

type libraryProvider interface {
	Addrs(args map[string]string, log *log.Logger) ([]string, error)
}

// largeProvider returns one of the providers whose SDKs are too large for
// an everyday build.
func largeProvider(name string) (provider, error) {
	source := map[string]libraryProvider{"azure": &azure.Provider{}, "gce": &gce.Provider{}, "k8s": &k8s.Provider{}}[name]
	return func(ctx context.Context, args map[string]string) ([]string, error) {
		type answer struct {
			addrs []string
			err   error
		}
		answered := make(chan answer, 1)
		go func() { // go-discover takes no context
			addrs, err := source.Addrs(args, log.New(io.Discard, "", 0))
			answered <- answer{addrs, err}
		}()
		select {
		case a := <-answered:
			return a.addrs, a.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, nil
}

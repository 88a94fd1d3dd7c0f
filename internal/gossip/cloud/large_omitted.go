//go:build !cloud

package cloud

import "fmt"

func largeProvider(name string) (provider, error) {
	return nil, fmt.Errorf("this build leaves out the %s provider: use a release, or build with -tags cloud", name)
}

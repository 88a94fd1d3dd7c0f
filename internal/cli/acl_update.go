package cli

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/hashicorp/consul/api"
)

// An update reads a record, changes it and writes it back with check-and-set. If someone
// else wrote in between, it starts again from their version, so neither edit is lost.
const (
	updateAttempts = 30
	updatePause    = 100 * time.Millisecond // at most
)

func retryConflicts(update func() error) (err error) {
	for range updateAttempts {
		err = update()
		if refusal, answered := errors.AsType[api.StatusError](err); !answered || refusal.Code != http.StatusConflict {
			break
		}
		time.Sleep(rand.N(updatePause))
	}
	return err
}

// expectIndex adds ?cas to the requests made until stop is called. The official client
// has no option for it on ACL records.
func (c *connection) expectIndex(index uint64) (stop func()) {
	return c.addParams(url.Values{"cas": {strconv.FormatUint(index, 10)}})
}

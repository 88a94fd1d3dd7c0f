package filter

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
)

func TestFilterLimits(t *testing.T) {
	const term = `Name == "web"`
	nested := func(depth int) string { return strings.Repeat("(", depth) + term + strings.Repeat(")", depth) }
	sized := func(bytes int) string { return term + ` or Name == "` + strings.Repeat("x", bytes-len(term)-14) + `"` }
	for _, fine := range []string{
		nested(maxDepth), sized(maxSize), term + ` or Name == "((((((((((((("`,
		strings.Repeat(`Name == "db" or `, 400) + term,
	} {
		f, err := Parse[struct{ Name string }](fine)
		if err != nil {
			t.Errorf("%.60s: %v", fine, err)
			continue
		}
		if kept, err := f.Keep([]struct{ Name string }{{"web"}, {"cache"}}); err != nil || len(kept) != 1 {
			t.Errorf("%.60s kept %v, %v", fine, kept, err)
		}
	}
	for _, bad := range []string{nested(maxDepth + 1), sized(maxSize + 1), `Name ==`, `Name matches "` + strings.Repeat("a{1000}", 20) + `"`} {
		if _, err := Parse[struct{ Name string }](bad); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%.60s gave %v", bad, err)
		}
	}
}

func TestASlowFilterIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tried := 0
		slow := Filter[int]{test: func(*evaluation) bool {
			tried++
			time.Sleep(2 * time.Second)
			return true
		}}
		if _, err := slow.Keep(make([]int, 100)); !errors.Is(err, model.ErrInvalid) || tried != 3 {
			t.Errorf("got %v after %d items", err, tried)
		}
	})
}

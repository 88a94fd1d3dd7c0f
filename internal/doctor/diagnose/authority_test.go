package diagnose

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestAuthorityFindings(t *testing.T) {
	const day = 24 * time.Hour
	for _, test := range []struct {
		left         time.Duration // of the root; zero for none
		sign, upkeep string
		want         []string
	}{
		{left: 31 * day},
		{},
		{left: 29 * day, want: []string{"warning ca-root-expiry"}},
		{left: -day, sign: "expired", want: []string{"critical ca-root-expiry"}},
		{left: 31 * day, sign: "sealed", upkeep: "sealed", want: []string{"critical ca-cannot-sign"}},
		{left: 31 * day, upkeep: "denied", want: []string{"warning ca-not-renewing"}},
		{upkeep: "sealed", want: []string{"warning ca-cannot-sign"}},
	} {
		w := newWorld(3)
		status := &model.CAStatus{SignError: test.sign, UpkeepError: test.upkeep}
		if test.left != 0 {
			status.RootNotBefore, status.RootNotAfter = w.Now.Add(-3650*day), w.Now.Add(test.left)
		}
		w.Agents[0].Authority = status
		var got []string
		for _, f := range Diagnose(w.Facts).Findings {
			got = append(got, fmt.Sprint(f.Severity, " ", f.Code))
		}
		require.Equal(t, test.want, got, "%+v", test)
	}
}

package cloud

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	got, err := parse(" provider=k8s\tlabel_selector=\"app = \\\"a\\\", b\"  secret=a/b+c== empty= last=1\r\n")
	want := map[string]string{"provider": "k8s", "label_selector": `app = "a", b`, "secret": "a/b+c==", "empty": "", "last": "1"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadStringsNameTheCauseAndNoSecret(t *testing.T) {
	for spec, want := range map[string]string{
		`provider=nimbus key=hush`:       `unknown provider "nimbus"`,
		`provider=nimbus key=a hush`:     "setting 3 is not key=value",
		`provider=nimbus key="hush`:      "setting 2 is not key=value",
		`provider=nimbus key="hush\q"`:   "key has a bad backslash escape",
		`provider=nimbus key=a key=hush`: "key is given twice",
	} {
		_, err := Discover(t.Context(), spec)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
}

package process

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCaptureKeepsBothEndsHoweverTheyAreWritten(t *testing.T) {
	var lines strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&lines, i)
	}
	long := lines.String()
	for text, want := range map[string]string{
		long[:100]: long[:100],
		long[:101]: long[:25] + OmissionMark + long[101-75+len(OmissionMark):101],
		long:       long[:25] + OmissionMark + long[len(long)-75+len(OmissionMark):],
	} {
		for _, size := range []int{1, 7, 100, 5000} {
			capture := &Capture{Limit: 100}
			for chunk := range slices.Chunk([]byte(text), size) {
				fmt.Fprintf(capture, "%s", chunk)
			}
			if got := capture.String(); got != want {
				t.Errorf("in writes of %d: got %q, want %q", size, got, want)
			}
		}
	}
}

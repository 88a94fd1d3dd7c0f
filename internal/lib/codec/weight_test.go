package codec

import (
	"bytes"
	"testing"
)

func TestWeightCountsWhatDecodingMakes(t *testing.T) {
	for name, c := range map[string]struct {
		value any
		extra int64
	}{
		"bytes that look like lists": {bytes.Repeat([]byte{0x97}, 70000), 0},
		"numbers":                    {[]any{uint64(0x9797979797979797), 1.1, -0x9797}, 3 * elementWeight},
		"empty records":              {make([]struct{}, 70000), 70000 * elementWeight},
		"nested":                     {map[string][][]int{"a": {{1, 2}, {3}}}, pairWeight + 5*elementWeight},
	} {
		data, err := Marshal(c.value)
		if err != nil {
			t.Fatal(err)
		}
		if got := Weight(data) - int64(len(data)); got != c.extra {
			t.Errorf("%s: weighs %d more than its bytes, want %d", name, got, c.extra)
		}
		for cut := range min(len(data), 32) {
			if got := Weight(data[:cut]); got < int64(cut) {
				t.Errorf("%s: its first %d bytes weigh %d", name, cut, got)
			}
		}
	}
}

func TestAListThatStatesNoLengthIsRefused(t *testing.T) {
	if err := Unmarshal([]byte{0x9f, 0xf6, 0xff}, new([]int)); err == nil {
		t.Error("it was decoded, though Weight cannot count it")
	}
}

package httpapi

import (
	"strings"
	"testing"
)

func TestListItemsAreCountedBeforeTheyAreDecoded(t *testing.T) {
	for text, want := range map[string]int{
		`{"Put":[{"Digest":"[1,2]"},{"Node":{"Checks":[null,{},1e999,[0]]}}],"Overwrite":true}`: 7,
		`{"Put":[` + strings.Repeat("{},", 2*maxImportItems) + `{}]}`:                           maxImportItems + 1,
		`]`: 0,
	} {
		if got := listItems([]byte(text)); got != want {
			t.Errorf("%.80s has %d items, want %d", text, got, want)
		}
	}
}

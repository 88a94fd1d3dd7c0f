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

func TestAnImportWithAnUnknownFieldIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"Put":[{"Token":{"TTL":"1h"}}]}`: `unknown field "TTL"`,
		`{"Overwrite":true}{}`:             "unexpected data",
	} {
		if _, err := decodeBatch([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want mention of %s", text, err, want)
		}
	}
}

package httpapi

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDocsListEveryRoute(t *testing.T) {
	page, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	paths := regexp.MustCompile("`(/(?:v1|debug)/[a-z/-]+)[A-Z/]*`")
	for _, row := range regexp.MustCompile(`(?m)^\| ([A-Z, ]+) \|(.*)`).FindAllStringSubmatch(string(page), -1) {
		for method := range strings.SplitSeq(row[1], ", ") {
			for _, path := range paths.FindAllStringSubmatch(row[2], -1) {
				listed = append(listed, method+" "+path[1])
			}
		}
	}
	served := Routes()
	for _, pattern := range served {
		if !slices.Contains(listed, pattern) {
			t.Errorf("docs/api.md lacks %s", pattern)
		}
	}
	for _, pattern := range listed {
		if !slices.Contains(served, pattern) {
			t.Errorf("docs/api.md lists %s, which is not served", pattern)
		}
	}
}

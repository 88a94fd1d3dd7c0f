package authmethod

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// Claims are the content of a JWT. Numbers are json.Number, so that long IDs stay exact.
type Claims map[string]any

func parseClaims(payload []byte) (claims Claims, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if err := decoder.Decode(&claims); err != nil {
		return nil, fmt.Errorf("the claims are malformed: %w", err)
	}
	return claims, nil
}

// UnverifiedClaims returns what a JWT says, or nil. It is only for showing to an operator.
func UnverifiedClaims(token string) Claims {
	signed, err := jose.ParseSignedCompact(token, Algorithms)
	if err != nil {
		return nil
	}
	claims, _ := parseClaims(signed.UnsafePayloadWithoutVerification())
	return claims
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// find returns the claim with a name, or at a JSON pointer if that starts with a slash.
// It returns nil if there is none.
func (c Claims) find(name string) any {
	pointer, isPointer := strings.CutPrefix(name, "/")
	if !isPointer {
		return c[name]
	}
	var value any = map[string]any(c)
	for part := range strings.SplitSeq(pointer, "/") {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[unescapePointer.Replace(part)]
		case []any:
			index, err := strconv.Atoi(part)
			if err != nil || index < 0 || index >= len(parent) {
				return nil
			}
			value = parent[index]
		default:
			return nil
		}
	}
	return value
}

// Mappings say which claims rules can see, and under what names.
type Mappings struct {
	ClaimMappings     map[string]string // to value.NAME
	ListClaimMappings map[string]string // to list.NAME
}

func (m Mappings) validate() error {
	for field, mappings := range map[string]map[string]string{"ClaimMappings": m.ClaimMappings, "ListClaimMappings": m.ListClaimMappings} {
		taken := map[string]bool{}
		for _, name := range mappings {
			if taken[name] {
				return fmt.Errorf("%s maps two claims to %.100q", field, name)
			}
			taken[name] = true
		}
	}
	return nil
}

// missesAny reports whether a mapped claim is absent.
func (m Mappings) missesAny(claims Claims) bool {
	for _, mappings := range []map[string]string{m.ClaimMappings, m.ListClaimMappings} {
		for claim := range mappings {
			if claims.find(claim) == nil {
				return true
			}
		}
	}
	return false
}

// identity leaves absent claims out, so that a selector can ask whether one is there.
func (m Mappings) identity(claims Claims) (*Identity, error) {
	mapped := ClaimAttributes{Value: map[string]string{}, List: map[string][]string{}}
	for claim, name := range m.ClaimMappings {
		value := claims.find(claim)
		if value == nil {
			continue
		}
		text, ok := scalarText(value)
		if !ok {
			return nil, fmt.Errorf("the claim %q is not a string, number or boolean: map a list with ListClaimMappings", claim)
		}
		mapped.Value[name] = text
	}
	for claim, name := range m.ListClaimMappings {
		value := claims.find(claim)
		if value == nil {
			continue
		}
		items, isList := value.([]any)
		if !isList {
			items = []any{value} // some issuers write a list of one that way
		}
		mapped.List[name] = []string{}
		for _, item := range items {
			text, ok := scalarText(item)
			if !ok {
				return nil, fmt.Errorf("the claim %q is not a list of strings, numbers or booleans", claim)
			}
			mapped.List[name] = append(mapped.List[name], text)
		}
	}
	return &Identity{ClaimAttributes: mapped, claims: claims}, nil
}

func scalarText(value any) (string, bool) {
	switch value.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(value), true
	}
	return "", false
}

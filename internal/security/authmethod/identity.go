package authmethod

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"muster/internal/filter"
	"muster/internal/model"
)

// An Identity is what a provider vouches for. One group of attributes is set, by the method's type.
type Identity struct {
	ClaimAttributes
	KubernetesAttributes
	AWSAttributes

	claims Claims // all of them, for an operator to look at
}

// ClaimAttributes are the mapped claims of the types jwt and oidc.
type ClaimAttributes struct {
	Value map[string]string   `selector:"value"`
	List  map[string][]string `selector:"list"`
}

// KubernetesAttributes describe a service account.
type KubernetesAttributes struct {
	ServiceAccount struct {
		Namespace string `selector:"namespace"`
		Name      string `selector:"name"`
		UID       string `selector:"uid"`
	} `selector:"serviceaccount"`
}

// AWSAttributes describe an IAM role or user.
type AWSAttributes struct {
	EntityName string            `selector:"entity_name"`
	EntityID   string            `selector:"entity_id"`
	AccountID  string            `selector:"account_id"`
	EntityPath string            `selector:"entity_path"`
	EntityTags map[string]string `selector:"entity_tags"`
}

// Variables returns the attributes that a name can hold, by their selectors.
func (i *Identity) Variables() map[string]string {
	variables := map[string]string{}
	for name, value := range map[string]string{
		"serviceaccount.namespace": i.ServiceAccount.Namespace,
		"serviceaccount.name":      i.ServiceAccount.Name,
		"serviceaccount.uid":       i.ServiceAccount.UID,
		"entity_name":              i.EntityName,
		"entity_id":                i.EntityID,
		"account_id":               i.AccountID,
		"entity_path":              i.EntityPath,
	} {
		if value != "" {
			variables[name] = value
		}
	}
	for name, value := range i.Value {
		variables["value."+name] = value
	}
	for name, value := range i.EntityTags {
		variables["entity_tags."+name] = value
	}
	return variables
}

// Fingerprint is the same for the logins of one workload or person. It leaves out the
// credential, since a bearer can often get or forge another spelling of that.
func (i *Identity) Fingerprint() string {
	text, _ := json.Marshal([]any{i.claims["sub"], i.Variables()}) // they came from JSON
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// A Selector is a condition on identities. The zero value matches them all.
type Selector struct{ exact, anyCase *filter.Filter[Identity] }

// ParseSelector reads an expression in the language of ?filter.
func ParseSelector(expression string) (Selector, error) {
	exact, err := filter.Parse[Identity](expression)
	if err != nil {
		return Selector{}, err
	}
	anyCase, err := filter.ParseAnyCase[Identity](expression)
	return Selector{exact, anyCase}, err
}

// Matches reports whether an identity meets the condition. Attributes are only ever
// compared, never parsed, so their text cannot change the expression.
func (s Selector) Matches(identity *Identity) (bool, error) {
	kept, err := s.exact.Keep([]Identity{*identity})
	return len(kept) == 1, err
}

// requireAnyCase fails if the identity meets the condition only through its spelling. Roles,
// policies, nodes and DNS ignore case, so `!= admin` must keep "Admin" out of a name too.
func (s Selector) requireAnyCase(identity *Identity) error {
	kept, err := s.anyCase.Keep([]Identity{*identity})
	if err == nil && len(kept) == 0 {
		return errors.New("its selector excludes the same attributes in another case, and names ignore case")
	}
	return err
}

// checkSelector refuses an expression about attributes that a type of method lacks.
// A negation of one would match everybody.
func checkSelector(methodType, expression string) (err error) {
	switch methodType {
	case model.AuthKubernetes:
		_, err = filter.Parse[KubernetesAttributes](expression)
	case model.AuthAWS:
		_, err = filter.Parse[AWSAttributes](expression)
	default:
		_, err = filter.Parse[ClaimAttributes](expression)
	}
	return err
}

var placeholder = regexp.MustCompile(`\$\{[^{}]*\}`)

// Interpolate replaces each ${name} in a template. It makes one pass, so a value that
// looks like a placeholder stays as it is. It fails on a name that has no value.
func Interpolate(template string, variables map[string]string) (_ string, err error) {
	if strings.Contains(placeholder.ReplaceAllString(template, ""), "${") {
		return "", fmt.Errorf("%.300q has a ${ without its }", template)
	}
	text := placeholder.ReplaceAllStringFunc(template, func(found string) string {
		name := strings.TrimSpace(found[2 : len(found)-1])
		value, known := variables[name]
		if !known && err == nil {
			err = fmt.Errorf("there is no attribute %.100q", name)
		}
		return value
	})
	return text, err
}

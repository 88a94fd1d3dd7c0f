package acl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster/internal/model"
)

// Policy is what the text of a policy says.
type Policy struct {
	Rules []Rule
	// Ignored describes the settings that mean nothing here. Consul passes over
	// them too, so policies in use have them.
	Ignored []string
	// ignoredDeny is the first of them that was meant to refuse something.
	ignoredDeny string
	// badIntentions is the first value for intentions that is not an access.
	badIntentions error
}

// "identity" guards nothing, but policies written for Consul name it.
var (
	named = []Resource{Agent, Event, Key, Node, Query, Service, Session, "identity"}
	whole = []Resource{ACL, Keyring, Operator, Mesh, Peering}
)

// Parse reads a policy's rules, in HCL or JSON. It fails with model.ErrInvalid
// or model.ErrTooLarge.
func Parse(text string) (Policy, error) {
	if len(text) > model.MaxRulesSize {
		return Policy{}, model.ErrTooLarge.Errorf("the ACL rules are too large: %d bytes, and the limit is %d", len(text), model.MaxRulesSize)
	}
	var p Policy
	found, err := settings(text)
	if err == nil {
		err = p.read(found)
	}
	if err != nil {
		return Policy{}, model.ErrInvalid.Errorf("Failed to parse ACL rules: %w", err)
	}
	return p, nil
}

// Check is Parse for a policy that is being written. An ignored grant only leaves
// a token with less, but an ignored deny would leave a hole, so it is refused.
func Check(text string) error {
	p, err := Parse(text)
	if p.ignoredDeny != "" {
		return model.ErrInvalid.Errorf("Failed to parse ACL rules: %s is not a rule that Muster knows, and would deny nothing", p.ignoredDeny)
	}
	if p.badIntentions != nil {
		return model.ErrInvalid.Errorf("Failed to parse ACL rules: %w", p.badIntentions)
	}
	return err
}

func (p *Policy) read(found []setting) error {
	decided := map[Target]bool{}
	var undecided []setting
	for _, s := range found {
		target := s.target()
		var err error
		switch depth, isNamed := len(s.path), slices.Contains(named, target.Resource); {
		case slices.Contains(whole, target.Resource) && !target.Prefix:
			if depth > 1 {
				return fmt.Errorf("%s takes no name or block: write %[1]s = \"read\"", target.Resource)
			}
			if s.value != "" {
				err = p.add(target, s)
			}
		case isNamed && depth == 3 && strings.EqualFold(s.path[2], "policy"):
			decided[target] = true
			err = p.add(target, s)
		case isNamed && depth == 3 && strings.EqualFold(s.path[2], "intentions"):
			undecided = append(undecided, s)
			p.addIntentions(target, s)
		case isNamed && depth <= 2 && s.value != "":
			return fmt.Errorf("%s needs a name and a block: write %s \"NAME\" { policy = \"read\" }", s, s.path[0])
		case isNamed && depth == 1: // an empty object of rules
		case isNamed && depth == 2:
			undecided = append(undecided, s)
		case isNamed:
			undecided = append(undecided, s)
			fallthrough
		default:
			p.ignore(s)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range undecided {
		if !decided[s.target()] {
			return fmt.Errorf("%s %.64q has no policy", s.path[0], s.path[1])
		}
	}
	return nil
}

func (p *Policy) add(target Target, s setting) error {
	for access := Read; access <= Deny; access++ {
		if strings.EqualFold(s.value, access.String()) && (access != List || target.Resource == Key) {
			p.Rules = append(p.Rules, Rule{target, access})
			return nil
		}
	}
	return fmt.Errorf("%s: the policy must be read, write or deny, or for keys list", s)
}

// addIntentions does not fail, since release 0.1 stored any value. A bad one denies.
func (p *Policy) addIntentions(target Target, s setting) {
	if target.Resource != Service || s.value == "" {
		return
	}
	target.Resource = Intentions
	if err := p.add(target, s); err != nil {
		p.badIntentions = cmp.Or(p.badIntentions, err)
		p.Rules = append(p.Rules, Rule{target, Deny})
	}
}

// maxIgnored bounds what a warning has to say.
const maxIgnored = 8

func (p *Policy) ignore(s setting) {
	if len(p.Ignored) < maxIgnored {
		p.Ignored = append(p.Ignored, s.String())
	}
	if p.ignoredDeny == "" && strings.EqualFold(s.value, Deny.String()) {
		p.ignoredDeny = s.String()
	}
}

func (s setting) target() Target {
	resource, prefix := strings.CutSuffix(strings.ToLower(s.path[0]), "_prefix")
	target := Target{Resource: Resource(resource), Prefix: prefix}
	if len(s.path) > 1 {
		target.Name = s.path[1]
	}
	return target
}

func (s setting) String() string {
	return fmt.Sprintf("%s = %.64q", strings.Trim(fmt.Sprintf("%.64q", s.path), "[]"), s.value)
}

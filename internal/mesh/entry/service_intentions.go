package entry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
)

var _ = register[ServiceIntentions](spec{
	kind: KindServiceIntentions, read: byName(acl.Intentions), write: byName(acl.Intentions), wildcard: true,
})

// The actions of intentions and their permissions.
const (
	Allow = "allow"
	Deny  = "deny"
)

// SourceTypeConsul is the only type of source.
const SourceTypeConsul = "consul"

// ServiceIntentions says who may reach the service of its name, or every service if that is "*".
type ServiceIntentions struct {
	Header
	Sources []*SourceIntention
	JWT     *JWTRequirement `json:",omitempty"`
}

// SourceIntention is the rule for one caller. It has either an Action or Permissions.
type SourceIntention struct {
	Name string
	Peer string `json:",omitempty"`
	Scope
	Action      string                 `json:",omitempty"`
	Permissions []*IntentionPermission `json:",omitempty"`
	Precedence  int                    `json:",omitempty"`
	Type        string                 `json:",omitempty"`
	Description string                 `json:",omitempty"`

	// These belong to the older API, which names an intention by an ID.
	LegacyID         string            `json:",omitempty"`
	LegacyMeta       map[string]string `json:",omitempty"`
	LegacyCreateTime *time.Time        `json:",omitempty"`
	LegacyUpdateTime *time.Time        `json:",omitempty"`
}

// Precedence ranks an intention: the highest that covers a pair of services decides.
func Precedence(source, destination string) int {
	precedence := 9
	if destination == Wildcard {
		precedence = 6
	}
	if source == Wildcard {
		precedence--
	}
	return precedence
}

// IntentionSourceKey is what the entries that name a source of this cluster refer to.
func IntentionSourceKey(name string) Key { return Key{Kind: "intention-source", Name: name} }

// IntentionIDKey is what the entry that holds the intention with an ID refers to.
func IntentionIDKey(id string) Key { return Key{Kind: "intention-id", Name: id} }

// normalize corrects a precedence that is given. It adds none, and keeps the sources in their
// order, so that the entry reads back as it was written.
func (e *ServiceIntentions) normalize() {
	for _, source := range e.Sources {
		if source.Precedence != 0 {
			source.Precedence = Precedence(source.Name, e.Name)
		}
		source.LegacyID = strings.ToLower(source.LegacyID)
	}
}

func (e *ServiceIntentions) validate() error {
	if len(e.Sources) == 0 && e.JWT == nil {
		return invalid("Sources", "must have at least one source")
	}
	type caller struct{ name, peer string }
	callers, ids := map[caller]bool{}, map[string]bool{}
	err := each("Sources", e.Sources, func(source *SourceIntention) error {
		if err := source.validate(e.Name); err != nil {
			return err
		}
		switch {
		case callers[caller{source.Name, source.Peer}]:
			return invalid("Name", "%q is a source more than once", source.Name)
		case source.LegacyID != "" && ids[source.LegacyID]:
			return invalid("LegacyID", "belongs to another source too")
		}
		callers[caller{source.Name, source.Peer}], ids[source.LegacyID] = true, true
		return nil
	})
	if err != nil {
		return err
	}
	return within("JWT", e.JWT.validate())
}

func (s *SourceIntention) validate(destination string) error {
	switch {
	case (s.Action == "") == (len(s.Permissions) == 0):
		return invalid("", "needs exactly one of Action and Permissions")
	case destination == Wildcard && len(s.Permissions) > 0:
		return invalid("Permissions", "cannot be used with the destination *, since services differ in their protocols")
	case len(s.Description) > model.MaxMetaValueBytes:
		return invalid("Description", "has %d bytes, and the limit is %d", len(s.Description), model.MaxMetaValueBytes)
	case s.LegacyID != "" && uuid.Validate(s.LegacyID) != nil:
		return invalid("LegacyID", "%.100q is not a UUID", s.LegacyID)
	}
	return cmp.Or(
		checkNameOrWildcard(s.Name),
		checkOptionalName("Peer", s.Peer),
		oneOf("Action", s.Action, "", Allow, Deny),
		oneOf("Type", s.Type, "", SourceTypeConsul),
		checkMeta(s.LegacyMeta),
		each("Permissions", s.Permissions, (*IntentionPermission).validate),
	)
}

// References lists the sources and IDs too, so that the state can find intentions by them.
func (e *ServiceIntentions) References() (keys []Key) {
	if e.needsHTTP() {
		keys = append(keys, ServiceKey(e.Name))
	}
	for _, name := range e.providerNames() {
		keys = append(keys, Key{Kind: KindJWTProvider, Name: name})
	}
	for _, source := range e.Sources {
		if source.Peer == "" {
			keys = append(keys, IntentionSourceKey(source.Name))
		}
		if source.LegacyID != "" {
			keys = append(keys, IntentionIDKey(source.LegacyID))
		}
	}
	return keys
}

// Check refuses rules that the destination's proxy could not apply.
func (e *ServiceIntentions) Check(entries Source) error {
	for _, name := range e.providerNames() {
		if entries.Entry(Key{Kind: KindJWTProvider, Name: name}) == nil {
			return invalid("JWT", "names the jwt-provider %q, which does not exist", name)
		}
	}
	if err := e.checkIDsAreFree(entries); err != nil || !e.needsHTTP() {
		return err
	}
	if protocol := Protocol(entries, e.Name); !IsHTTP(protocol) {
		return invalid("", "Permissions and JWT need the protocol http, http2 or grpc, and the service %q has %q: set Protocol in its service-defaults",
			e.Name, protocol)
	}
	return nil
}

// checkIDsAreFree keeps one destination's owner from taking over the ID of another's intention.
// Only the state can tell, since only it indexes references.
func (e *ServiceIntentions) checkIDsAreFree(entries Source) error {
	index, indexed := entries.(interface{ Referrers(Key, Kind) []*Record })
	return each("Sources", e.Sources, func(source *SourceIntention) error {
		if !indexed || source.LegacyID == "" {
			return nil
		}
		for _, holder := range index.Referrers(IntentionIDKey(source.LegacyID), KindServiceIntentions) {
			if holder.ID != e.Key().ID() {
				return invalid("LegacyID", "belongs to an intention of another destination: leave it out")
			}
		}
		return nil
	})
}

// Warnings tells of a requirement that some services cannot meet.
func (e *ServiceIntentions) Warnings() []string {
	if e.Name == Wildcard && e.JWT != nil {
		return []string{"JWT: a service whose protocol is tcp cannot be sent a token, so it accepts only the callers that its own service-intentions allow"}
	}
	return nil
}

func (e *ServiceIntentions) needsHTTP() bool {
	hasPermissions := slices.ContainsFunc(e.Sources, func(source *SourceIntention) bool { return len(source.Permissions) > 0 })
	return e.Name != Wildcard && (hasPermissions || e.JWT != nil)
}

func (e *ServiceIntentions) providerNames() []string {
	names := e.JWT.ProviderNames()
	for _, source := range e.Sources {
		for _, permission := range source.Permissions {
			names = append(names, permission.JWT.ProviderNames()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

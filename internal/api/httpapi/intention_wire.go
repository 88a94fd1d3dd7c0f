package httpapi

import (
	"cmp"
	"time"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// wireIntention is an intention as the API shows and takes it.
type wireIntention struct {
	ID                   string `json:",omitempty"`
	Description          string `json:",omitempty"`
	SourceNS             string
	SourceName           string
	DestinationNS        string
	DestinationName      string
	SourcePartition      string `json:",omitempty"`
	DestinationPartition string `json:",omitempty"`
	SourcePeer           string `json:",omitempty"`
	SourceSamenessGroup  string `json:",omitempty"`
	SourceType           string
	Action               string                       `json:",omitempty"`
	Permissions          []*entry.IntentionPermission `json:",omitempty" bexpr:"-"`
	Meta                 map[string]string            `json:",omitempty"`
	Precedence           int
	CreatedAt            time.Time `json:",omitzero" bexpr:"-"`
	UpdatedAt            time.Time `json:",omitzero" bexpr:"-"`
	model.Indexes
}

// intentionBody also has what clients send back from Consul, and Muster has no use for.
type intentionBody struct {
	wireIntention
	DefaultAddr string
	DefaultPort int
	Hash        []byte
}

func showIntention(i intention.Intention) wireIntention {
	shown := wireIntention{
		ID: i.LegacyID, Description: i.Description,
		SourceNS: "default", SourceName: i.Name, SourcePeer: i.Peer, SourceType: entry.SourceTypeConsul,
		DestinationNS: "default", DestinationName: i.Destination,
		Action: i.Action, Permissions: i.Permissions, Meta: i.LegacyMeta, Precedence: i.Precedence, Indexes: i.Indexes,
	}
	if shown.ID == "" && len(shown.Meta) == 0 {
		shown.Meta = i.EntryMeta
	}
	if i.LegacyCreateTime != nil {
		shown.CreatedAt = *i.LegacyCreateTime
	}
	if i.LegacyUpdateTime != nil {
		shown.UpdatedAt = *i.LegacyUpdateTime
	}
	return shown
}

// asEntry returns the entry that has only this intention.
func (w wireIntention) asEntry() (*entry.Record, error) {
	if w.SourceSamenessGroup != "" {
		return nil, unsupported("sameness groups (the field SourceSamenessGroup)")
	}
	err := cmp.Or(intention.CheckScope(w.SourceNS, w.SourceName), intention.CheckScope(w.SourcePartition, ""),
		intention.CheckScope(w.DestinationNS, w.DestinationName), intention.CheckScope(w.DestinationPartition, ""))
	switch {
	case err != nil:
		return nil, err
	case w.SourceName == "":
		return nil, model.ErrInvalid.Errorf("SourceName must be set")
	case w.DestinationName == "":
		return nil, model.ErrInvalid.Errorf("DestinationName must be set")
	}
	return entry.NewRecord(&entry.ServiceIntentions{
		Header: entry.Header{Kind: entry.KindServiceIntentions, Name: w.DestinationName},
		Sources: []*entry.SourceIntention{{
			Name: w.SourceName, Peer: w.SourcePeer, Action: w.Action, Permissions: w.Permissions,
			Precedence: entry.Precedence(w.SourceName, w.DestinationName), Type: cmp.Or(w.SourceType, entry.SourceTypeConsul),
			Description: w.Description, LegacyMeta: w.Meta,
		}},
	})
}

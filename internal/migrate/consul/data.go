// Package consul reads what a Consul cluster holds, from an archive or over its
// HTTP API, as records that Muster can import.
package consul

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/fxamacker/cbor/v2"

	"muster/internal/model"
	"muster/internal/op"
)

// Data is the records that can be imported, and an account of the rest. The
// records of one kind come after those that they may refer to.
type Data struct {
	Records []model.ImportRecord
	Omitted model.Omissions
	// Mirrored are the nodes that a two-way mirror wrote, which must not come back.
	Mirrored []*model.NodeDetail
	// Servers are the names of the nodes that have the "consul" service.
	Servers []string
}

// add keeps a record if it is valid, and reports whether it was.
func (d *Data) add(record model.ImportRecord) bool {
	err := op.ValidateImport(record)
	if err == nil {
		record.Digest, err = digest(record)
	}
	if err != nil {
		d.refuse(record, err)
		return false
	}
	d.Records = append(d.Records, record)
	return true
}

func (d *Data) refuse(record model.ImportRecord, reason error) {
	ref, name := record.Ref()
	d.Omitted.Refused = append(d.Omitted.Refused, model.Refusal{Kind: ref.Kind, Name: name, Reason: reason.Error()})
}

func (d *Data) skip(kind string) { d.Omitted.Skip(kind, 1) }

const foreignRecords = "records of other namespaces, partitions and peers"

// skipsForeign counts a record as skipped, and says so, if it is out of scope.
func (d *Data) skipsForeign(s scope) bool {
	if s.foreign() {
		d.skip(foreignRecords)
	}
	return s.foreign()
}

// canonical hides whether a list was empty or missing, in which versions differ.
var canonical, _ = cbor.EncOptions{
	Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339Nano, NilContainers: cbor.NilContainerAsEmpty,
}.EncMode() // it fails only on options that conflict

func digest(record model.ImportRecord) (string, error) {
	encoded, err := canonical.Marshal(record)
	sum := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(sum[:12]), err
}

// AsRead returns one of Muster's stored keys or nodes as reading it through the API would have.
func AsRead(record model.ImportRecord) model.ImportRecord {
	if entry := record.Key; entry != nil {
		record.Key = &model.KVEntry{Key: entry.Key, Flags: entry.Flags, Value: entry.Value, LockIndex: entry.LockIndex}
	}
	if stored := record.Node; stored != nil {
		detail := &model.NodeDetail{Node: stored.Node}
		detail.Node.Indexes = model.Indexes{}
		kept := map[string]bool{"": true}
		for _, service := range stored.Services {
			if service.Name != model.ServerServiceName {
				service.Indexes = model.Indexes{}
				detail.Services, kept[service.ID] = append(detail.Services, service.WithoutVirtualIP()), true
			}
		}
		for _, check := range stored.Checks {
			if kept[check.ServiceID] {
				check.Indexes = model.Indexes{}
				detail.Checks = append(detail.Checks, check)
			}
		}
		record = model.NodeImport(detail)
	}
	record.Digest, _ = digest(record) // what the state holds can be encoded
	return record
}

// ServiceDigest returns a text that changes with a service.
func ServiceDigest(service *model.Service) string {
	sum, _ := digest(model.ImportRecord{Node: &model.NodeDetail{Services: []*model.Service{service}}}) // as in AsRead
	return sum
}

package consul

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"muster/internal/model"
)

// An archive is what has been read so far of a file from `consul snapshot save`.
// Once decompressed that is a tar file of the three members below. The layout of the state was
// worked out from archives of Consul 1.7.3: a MessagePack header, then records that are
// each a type byte and one MessagePack value.
type archive struct {
	Data
	result model.ConsulArchive // gets Data at the end
}

const (
	metaFile  = "meta.json"
	stateFile = "state.bin"
	sumsFile  = "SHA256SUMS"

	maxTextSize = 1 << 20 // of the two small members
)

// ReadArchive reads a decompressed archive and checks its checksums. Compressed
// returns how many bytes have been read of the archive as it was saved.
func ReadArchive(r io.Reader, compressed func() int64) (*model.ConsulArchive, error) {
	var a archive
	var listed []byte
	sums := map[string]string{}
	for members := tar.NewReader(r); ; {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("it is neither Muster's nor a whole one of Consul's: %w", err)
		}
		if err := checkMember(member, sums); err != nil {
			return nil, err
		}
		digest := sha256.New()
		switch content := io.TeeReader(members, digest); member.Name {
		case metaFile:
			a.result.Created = member.ModTime.UTC()
			err = a.readMeta(content)
		case stateFile:
			err = a.readState(newRecordReader(content, compressed))
		case sumsFile:
			listed, err = io.ReadAll(io.LimitReader(content, maxTextSize))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.Name, err)
		}
		sums[member.Name] = fmt.Sprintf("%x  %s", digest.Sum(nil), member.Name)
	}
	for _, name := range []string{metaFile, stateFile, sumsFile} {
		if sums[name] == "" {
			return nil, fmt.Errorf("it is neither Muster's nor a whole one of Consul's: it has no %s", name)
		}
	}
	for _, name := range []string{metaFile, stateFile} {
		if !slices.Contains(strings.Split(string(listed), "\n"), sums[name]) {
			return nil, fmt.Errorf("%s: its checksum does not match", name)
		}
	}
	a.result.Records, a.result.Omitted = a.Records, a.Omitted
	return &a.result, nil
}

func (a *archive) readMeta(r io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(r, maxTextSize))
	if err != nil {
		return err
	}
	var meta struct {
		Version     int
		Index, Term uint64
	}
	if err := json.Unmarshal(text, &meta); err != nil {
		return err
	}
	if meta.Version != 1 {
		return fmt.Errorf("it has Consul's format %d, and this version reads format 1: use muster migrate", meta.Version)
	}
	a.result.Version, a.result.Index, a.result.Term = meta.Version, meta.Index, meta.Term
	return nil
}

// The types of record that are carried over.
const (
	typeRegistration = 0
	typeKey          = 2
	typeSession      = 3
	typeQuery        = 7
	typeIntention    = 12
	typeEntry        = 22
	typeToken        = 17
	typePolicy       = 19
	typeRole         = 23
	typeBindingRule  = 25
	typeAuthMethod   = 27
)

var skippedTypes = map[byte]string{
	5: "tombstones", 6: "network coordinates", 9: "autopilot configuration",
	13: "certificate authority", 14: "certificate authority", 15: "certificate authority",
	16: "Consul's own bookkeeping", 29: "Consul's own bookkeeping",
}

// registration is a node, alone or with one service or check.
type registration struct {
	node
	Datacenter string
	NodeMeta   map[string]string
	Service    *service
	Check      *check
}

func (a *archive) readState(r *recordReader) error {
	// By default the decoder allocates at most 256 kB ahead of the bytes that it has read.
	decoder := codec.NewDecoder(r, messagePack)
	if err := decoder.Decode(&struct{}{}); err != nil {
		return fmt.Errorf("its header: %w", r.explain(err))
	}
	var (
		hosts      = catalog{}
		keys       []key
		sessions   []session
		queries    []model.PreparedQuery
		policies   []policy
		roles      []role
		tokens     []token
		entries    []map[string]any
		intentions []intention
		l          logins
	)
	for {
		typ, err := r.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		switch typ {
		case typeRegistration:
			err = a.readRegistration(decoder, hosts)
		case typeKey:
			r.allow(maxPlainRecordSize)
			keys, err = decodeOnto(decoder, keys)
		case typeSession:
			sessions, err = decodeOnto(decoder, sessions)
		case typeQuery:
			queries, err = decodeOnto(decoder, queries)
		case typePolicy:
			policies, err = decodeOnto(decoder, policies)
		case typeRole:
			roles, err = decodeOnto(decoder, roles)
		case typeAuthMethod:
			l.methods, err = decodeOnto(decoder, l.methods)
		case typeBindingRule:
			l.rules, err = decodeOnto(decoder, l.rules)
		case typeToken:
			tokens, err = decodeOnto(decoder, tokens)
		case typeEntry:
			entries, err = decodeEntryOnto(decoder, entries)
		case typeIntention:
			intentions, err = decodeOnto(decoder, intentions)
		default:
			a.skip(cmp.Or(skippedTypes[typ], fmt.Sprintf("records of type %d", typ)))
			r.allow(maxPlainRecordSize)
			err = decoder.Decode(new(codec.Raw))
		}
		if err != nil {
			return fmt.Errorf("a record of type %d: %w", typ, r.explain(err))
		}
	}
	a.addACLs(policies, roles, tokens, l)
	a.addKeys(keys, sessions)
	a.addCatalog(hosts)
	a.addQueries(queries)
	a.addEntries(entries)
	a.addIntentions(intentions)
	a.refuseBrokenEntries()
	return nil
}

func decodeOnto[T any](decoder *codec.Decoder, list []T) ([]T, error) {
	var record T
	err := decoder.Decode(&record)
	return append(list, record), err
}

func (a *archive) readRegistration(decoder *codec.Decoder, hosts catalog) error {
	var r registration
	if err := decoder.Decode(&r); err != nil {
		return err
	}
	switch {
	case r.Service != nil:
		hosts.putService(r.Node, *r.Service)
		if r.Service.Service == model.ServerServiceName && !r.Service.foreign() {
			a.result.Datacenter, a.result.Release = r.Datacenter, r.Service.Meta["version"]
		}
	case r.Check != nil:
		hosts.putCheck(*r.Check)
	default:
		r.Meta = r.NodeMeta
		hosts.putNode(r.node)
	}
	return nil
}

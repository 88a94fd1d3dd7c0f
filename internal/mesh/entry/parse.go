package entry

import (
	"cmp"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"

	"muster/internal/lib/hcltext"
	"muster/internal/lib/loose"
	"muster/internal/model"
)

// Limits on one entry.
const (
	MaxFileBytes = 1 << 20
	MaxBytes     = 512 << 10 // of the canonical JSON
	MaxDepth     = 32        // of nesting
)

// extras let what was read from Muster or Consul be written again.
var extras = loose.Extras{
	reflect.TypeFor[Header](): {Ignored: []string{"CreateIndex", "ModifyIndex", "Hash", "Status"}},
}

// Parse reads an entry in HCL or JSON, with keys in CamelCase or snake_case, and validates it.
// It fails with model.ErrInvalid or model.ErrTooLarge.
func Parse(text string) (Entry, error) { return Read(strings.NewReader(text)) }

// Read is Parse for a file.
func Read(file io.Reader) (Entry, error) {
	text, err := hcltext.ReadText(file, MaxFileBytes)
	if errors.Is(err, hcltext.ErrTooLong) {
		return nil, model.ErrTooLarge.Errorf("the config entry is too large: the limit is %d bytes", MaxFileBytes)
	}
	if err != nil {
		return nil, err
	}
	tree, err := readTree(text)
	if err != nil {
		return nil, model.ErrInvalid.Errorf("the config entry is not valid HCL or JSON: %w", hcltext.Redact(err))
	}
	return FromTree(tree)
}

// startsAsJSON finds a bracket after any comments, which HCL never has there.
var startsAsJSON = regexp.MustCompile(`^(\s|//.*\n|/\*([^*]|\*+[^*/])*\*+/)*[{[]`)

func readTree(text string) (any, error) {
	if startsAsJSON.MatchString(text) {
		return hcltext.DecodeJSONOnce(text, MaxDepth)
	}
	return hcltext.DecodeOnce(text, MaxDepth)
}

// FromTree is Parse for text that has been read into maps, lists and scalars.
func FromTree(tree any) (Entry, error) {
	object, ok := tree.(map[string]any)
	if !ok {
		return nil, model.ErrInvalid.Errorf("the config entry must be one object, with a Kind and a Name")
	}
	var head struct{ Kind Kind }
	if _, err := loose.Decode(object, &head); err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid config entry: %w", err)
	}
	if head.Kind == "" {
		return nil, model.ErrInvalid.Errorf("Payload does not contain a kind/Kind key at the top level")
	}
	if err := head.Kind.Validate(); err != nil {
		return nil, err
	}
	e := specs[head.Kind].create()
	if err := extras.Tree(object, e); err != nil {
		return nil, model.ErrInvalid.Errorf("Invalid %s: %w", head.Kind, err)
	}
	if err := Validate(e); err != nil {
		return nil, err
	}
	return e, nil
}

// Validate normalizes an entry that nobody else holds yet, and returns model.ErrInvalid
// if it is wrong in itself. An entry that is built in Go needs no Kind.
func Validate(e Entry) error {
	head := e.Head()
	head.Kind = kindsByType[typeOf(e)]
	head.Name = cmp.Or(head.Name, specs[head.Kind].onlyName)
	if err := head.validateName(); err != nil {
		return model.ErrInvalid.Errorf("Invalid %s: %w", head.Kind, err)
	}
	// The kinds' own methods rely on this, which refuses null in a list.
	err := cmp.Or(checkValues(reflect.ValueOf(e)), checkMeta(head.Meta))
	if err == nil {
		head.Scope = Scope{}
		e.normalize()
		err = cmp.Or(e.validate(), CheckRegexTotals(e))
	}
	if err != nil {
		return model.ErrInvalid.Errorf("Invalid %s: %w", head.Key(), err)
	}
	return nil
}

// Prepare validates an entry and encodes it.
func Prepare(e Entry) (*Record, error) {
	if err := Validate(e); err != nil {
		return nil, err
	}
	return NewRecord(e)
}

// Revalidate is Prepare for a record that came from elsewhere.
func (r *Record) Revalidate() (*Record, error) {
	if r.Entry() == nil {
		return nil, model.ErrInvalid.Errorf("the config entry is missing")
	}
	e, err := r.Copy()
	if err != nil {
		return nil, err
	}
	return Prepare(e)
}

func (h *Header) validateName() error {
	switch s := specs[h.Kind]; {
	case s.onlyName != "" && h.Name != s.onlyName:
		return invalid("Name", "must be %q, not %.100q", s.onlyName, h.Name)
	case s.wildcard && h.Name == Wildcard:
		return nil
	}
	return checkServiceName("Name", h.Name)
}

package intention

import (
	"strings"

	"muster/internal/model"
)

// ParseSource reads a source as the API and commands name one: as ParseDestination does, or
// as peer:PEER/[NAMESPACE/]NAME.
func ParseSource(text string) (source Source, err error) {
	if rest, ok := strings.CutPrefix(text, "peer:"); ok {
		if source.Peer, text, ok = strings.Cut(rest, "/"); !ok || source.Peer == "" {
			return source, model.ErrInvalid.Errorf("a peer's service is written peer:PEER/NAME, not peer:%.64s", rest)
		}
	}
	source.Name, err = ParseDestination(text)
	return source, err
}

// ParseDestination reads a service that is named as [[PARTITION/]NAMESPACE/]NAME.
func ParseDestination(text string) (string, error) {
	parts := strings.SplitN(text, "/", 4)
	name, scopes := parts[len(parts)-1], parts[:len(parts)-1]
	if name == "" || len(parts) > 3 {
		return "", model.ErrInvalid.Errorf("%.64q does not name a service", text)
	}
	for _, scope := range scopes {
		if err := CheckScope(scope, name); err != nil {
			return "", err
		}
	}
	return name, nil
}

// CheckScope refuses a namespace or partition other than the one that there is. "*/*" is every service.
func CheckScope(scope, name string) error {
	if scope == "" || scope == "default" || scope == Wildcard && name == Wildcard {
		return nil
	}
	return model.ErrUnsupported.Errorf("not supported: Muster does not have namespaces or admin partitions, such as %.64q", scope)
}

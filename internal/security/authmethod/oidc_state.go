package authmethod

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"muster/internal/lib/codec"
)

const (
	// oidcLoginTime is how long a person has to log in.
	oidcLoginTime = 10 * time.Minute
	// maxSpentStates bounds the memory of finished logins. Past it, only the provider
	// stops a replay, by refusing a code that has been used.
	maxSpentStates = 4096
)

var stateEncoding = base64.RawURLEncoding.Strict()

// A pendingLogin is what a callback needs to know of its start.
type pendingLogin struct {
	_        struct{} `cbor:",toarray"`
	Redirect int      // in AllowedRedirectURIs
	Meta     map[string]string
	Expires  int64 // Unix time
}

// A stateSealer puts a pending login, encrypted, in OAuth's state parameter. The server
// then stores nothing, so no flood of starts can push out a person's login. The keys last
// as long as the process and the method's settings.
type stateSealer struct {
	cipher cipher.AEAD
	secret []byte
	spent  *lru.Cache[string, struct{}]
}

func newStateSealer() *stateSealer {
	keys := make([]byte, 64)
	_, _ = rand.Read(keys) // none of these calls fails with these sizes
	block, _ := aes.NewCipher(keys[:32])
	sealer := &stateSealer{secret: keys[32:]}
	sealer.cipher, _ = cipher.NewGCMWithRandomNonce(block)
	sealer.spent, _ = lru.New[string, struct{}](maxSpentStates)
	return sealer
}

// seal returns a state that only a caller with the same client nonce can use.
func (s *stateSealer) seal(login pendingLogin, clientNonce string) string {
	login.Expires = time.Now().Add(oidcLoginTime).Unix()
	plain, _ := codec.Marshal(login) // only numbers and text
	return stateEncoding.EncodeToString(s.cipher.Seal(nil, nil, plain, []byte(clientNonce)))
}

func (s *stateSealer) open(state, clientNonce string) (login pendingLogin, _ error) {
	sealed, _ := stateEncoding.DecodeString(state) // what is malformed does not open
	plain, err := s.cipher.Open(nil, nil, sealed, []byte(clientNonce))
	if err != nil {
		return login, errors.New("the state or ClientNonce is wrong, or the leader or the auth method has changed since the login began")
	}
	if err := codec.Unmarshal(plain, &login); err != nil {
		return login, err
	}
	if time.Now().Unix() > login.Expires {
		return login, errors.New("the login began over ten minutes ago")
	}
	return login, nil
}

// derive returns a value that belongs to one login, and that nobody can work out from its state.
func (s *stateSealer) derive(purpose, state string) string {
	mac := hmac.New(sha256.New, s.secret)
	mac.Write([]byte(purpose + "\x00" + state))
	return stateEncoding.EncodeToString(mac.Sum(nil))
}

// spend fails if the state has finished a login already.
func (s *stateSealer) spend(state string) error {
	if spent, _ := s.spent.ContainsOrAdd(s.derive("spent", state), struct{}{}); spent {
		return errors.New("the state has been used")
	}
	return nil
}

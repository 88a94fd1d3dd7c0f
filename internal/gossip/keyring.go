package gossip

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"

	"muster/internal/lib/disk"
	"muster/internal/model"
)

// maxKeys keeps a list of all keys within one gossip reply.
const maxKeys = 16

// Encryption says how gossip is encrypted. With no key and no file it is not.
type Encryption struct {
	Key []byte // the first key; ignored once File exists
	// File keeps the keyring, as a JSON list of base64 keys with the primary
	// first. If it is empty, changes last until the agent stops.
	File           string
	VerifyIncoming bool // refuse what is not encrypted
	VerifyOutgoing bool // encrypt what is sent
}

// A Keyring holds an agent's gossip keys.
type Keyring struct {
	Encryption
	ring     *memberlist.Keyring // nil without encryption
	changing sync.Mutex
}

// OpenKeyring loads the saved keys, or starts with the configured one.
func OpenKeyring(enc Encryption, log *slog.Logger) (*Keyring, error) {
	k := &Keyring{Encryption: enc}
	if len(enc.Key) > 0 {
		if err := checkKey(enc.Key); err != nil {
			return nil, fmt.Errorf("encrypt: %w", err)
		}
	}
	keys, err := k.load()
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the keyring %s: %w", enc.File, err)
	case keys == nil && len(enc.Key) == 0:
		return k, nil
	case keys == nil:
		keys = [][]byte{enc.Key}
		if err := k.save(keys); err != nil {
			return nil, err
		}
	case len(enc.Key) > 0 && indexOfKey(keys, enc.Key) < 0:
		log.Warn("ignoring the encrypt setting, which is not in the saved keyring; change keys with `muster keyring`, or delete the file", "file", enc.File)
	}
	k.ring, err = memberlist.NewKeyring(keys, keys[0])
	return k, err
}

func checkKey(key []byte) error {
	if memberlist.ValidateKey(key) != nil {
		return model.ErrInvalid.Errorf("a gossip key must be 16, 24 or 32 bytes, not %d; `muster keygen` makes one", len(key))
	}
	return nil
}

func indexOfKey(keys [][]byte, key []byte) int {
	return slices.IndexFunc(keys, func(k []byte) bool { return bytes.Equal(k, key) })
}

// load returns nil if no keyring was saved.
func (k *Keyring) load() (keys [][]byte, err error) {
	data, err := os.ReadFile(k.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &keys); err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no keys")
	}
	for _, key := range keys {
		if err := checkKey(key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func (k *Keyring) save(keys [][]byte) error {
	if k.File == "" {
		return nil
	}
	data, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	return disk.WriteFile(k.File, data)
}

// CheckManageable returns an error unless keys can safely be sent by gossip.
func (k *Keyring) CheckManageable() error {
	if k.ring == nil {
		return errors.New("gossip encryption is not enabled: set encrypt on every agent first")
	}
	if !k.VerifyIncoming || !k.VerifyOutgoing { // anybody could ask for the keys, or read the answer
		return errors.New("keys cannot be listed or changed while encrypt_verify_incoming or encrypt_verify_outgoing is false")
	}
	return nil
}

// apply saves a change and then makes it, so that an agent never confirms a key
// that a crash would take from it.
func (k *Keyring) apply(verb model.KeyVerb, key []byte) error {
	k.changing.Lock()
	defer k.changing.Unlock()
	keys := slices.Clone(k.ring.GetKeys())
	at := indexOfKey(keys, key)
	var commit func([]byte) error
	switch {
	case verb == model.KeyUse && at < 0:
		return errors.New("that key is not installed")
	case verb == model.KeyRemove && at == 0:
		return errors.New("the primary key cannot be removed: use another first")
	case verb == model.KeyInstall && at < 0 && len(keys) >= maxKeys:
		return fmt.Errorf("the keyring is full at %d keys: remove one first", maxKeys)
	case verb == model.KeyInstall && at < 0:
		keys, commit = append(keys, key), k.ring.AddKey
	case verb == model.KeyUse:
		keys, commit = slices.Insert(slices.Delete(keys, at, at+1), 0, key), k.ring.UseKey
	case verb == model.KeyRemove && at > 0:
		keys, commit = slices.Delete(keys, at, at+1), k.ring.RemoveKey
	default:
		return nil
	}
	if err := checkKey(key); err != nil {
		return err
	}
	if err := k.save(keys); err != nil {
		return err
	}
	return commit(key)
}

// Keys returns this agent's keyring, primary key first. It is empty without encryption.
func (p *Pool) Keys() [][]byte { return p.keys.Keys() }

// Ring returns the keyring itself.
func (p *Pool) Ring() *Keyring { return p.keys }

// Keys returns the keys, the primary first. There are none without encryption.
func (k *Keyring) Keys() [][]byte {
	if k.ring == nil {
		return nil
	}
	return slices.Clone(k.ring.GetKeys())
}

// Primary returns the key in use, or nil.
func (k *Keyring) Primary() []byte {
	if k.ring == nil {
		return nil
	}
	return k.ring.GetPrimaryKey()
}

func (k *Keyring) encrypts() bool { return k.ring != nil && k.VerifyOutgoing }

// seal encrypts a hello, which memberlist never sees.
func (k *Keyring) seal(plain []byte) ([]byte, error) {
	aead, err := newAEAD(k.ring.GetPrimaryKey())
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, plain, []byte(helloMagic)), nil
}

// open decrypts a hello, or accepts it in plain text where memberlist would accept the
// rest of the stream so.
func (k *Keyring) open(body []byte, sealed bool) ([]byte, error) {
	if !sealed && (k.ring == nil || !k.VerifyIncoming) {
		return body, nil
	}
	if !sealed || k.ring == nil {
		return nil, refusef("one of the two agents encrypts gossip and the other does not: give both the same encrypt key")
	}
	for _, key := range k.ring.GetKeys() {
		aead, err := newAEAD(key)
		if err != nil {
			return nil, err
		}
		if plain, err := aead.Open(nil, nil, body, []byte(helloMagic)); err == nil {
			return plain, nil
		}
	}
	return nil, refusef("the two agents encrypt gossip with different keys: check encrypt, and the keyring saved in each data directory, which overrides it")
}

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

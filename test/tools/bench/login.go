//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	random "math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/consul/api"
)

// loginServices is how many different workloads log in.
const loginServices = 200

var _ = addSuite("login", runLogin)

// runLogin shows how fast logins are, and that a token's check does not depend on how many are stored.
func runLogin() error {
	if !*secure {
		return errors.New("it needs ACLs: add -secure")
	}
	return withCluster(*muster, func(c *cluster) error {
		l := &loginBench{cluster: c}
		if err := l.setUp(); err != nil {
			return err
		}
		printHeader("Tokens stored", "In use", "Reads at the leader (p50, p99)", "Leader's CPU for each")
		for _, tokens := range [][2]int{{1_000, 1_000}, {100_000, 1_000}, {100_000, 100_000}} {
			if err := l.printCheck(tokens[0], tokens[1]); err != nil {
				return err
			}
		}
		return l.printLogins()
	})
}

type loginBench struct {
	*cluster
	bodies [][]byte // of good logins
	forged []byte

	mu      sync.Mutex
	secrets []string
}

// setUp makes a method and a rule like Nomad's, and signs with RS256 as Nomad does.
func (l *loginBench) setUp() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	public := pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&key.PublicKey)})
	acl := l.client.api.ACL()
	_, _, errMethod := acl.AuthMethodCreate(&api.ACLAuthMethod{Name: "jobs", Type: "jwt", Config: map[string]any{
		"JWTValidationPubKeys": []string{string(public)}, "BoundAudiences": []string{"consul.io"}, "ClaimMappings": map[string]string{"service": "service"},
	}}, nil)
	_, _, errRule := acl.BindingRuleCreate(&api.ACLBindingRule{AuthMethod: "jobs", Selector: `"service" in value`, BindType: "service", BindName: "${value.service}"}, nil)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	if err := errors.Join(errMethod, errRule, err); err != nil {
		return err
	}
	for n := range loginServices {
		claims := map[string]any{"aud": "consul.io", "service": fmt.Sprint("service-", n), "exp": time.Now().Add(time.Hour).Unix()}
		bearer, err := jwt.Signed(signer).Claims(claims).Serialize()
		if err != nil {
			return err
		}
		l.bodies = append(l.bodies, fmt.Appendf(nil, `{"AuthMethod": "jobs", "BearerToken": %q}`, bearer))
		l.forged = fmt.Appendf(nil, `{"AuthMethod": "jobs", "BearerToken": %q}`, bearer[:len(bearer)-10]+"AAAAAAAAAA")
	}
	return nil
}

func (l *loginBench) loginLoad() load {
	return httpLoad(l.client.httpAddr(), func(conn *httpConn) error {
		body, err := conn.do(http.MethodPost, "/v1/acl/login", l.bodies[random.IntN(len(l.bodies))])
		if err != nil {
			return err
		}
		var token struct{ SecretID string }
		if err := json.Unmarshal(body, &token); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.secrets = append(l.secrets, token.SecretID)
		return nil
	})
}

// printCheck reads a node, which the anonymous token may not see, each time with any token that is in use.
func (l *loginBench) printCheck(stored, inUse int) error {
	if missing := stored - len(l.secrets); missing > 0 {
		progress("logging in until there are %d tokens", stored)
		if _, err := drive(l.loginLoad(), connections, times(missing)); err != nil {
			return err
		}
		if err := l.awaitQuiet(); err != nil {
			return err
		}
	}
	leader, err := l.leader()
	if err != nil {
		return err
	}
	reads := httpLoad(leader.httpAddr(), func(conn *httpConn) error {
		conn.token = l.secrets[random.IntN(inUse)]
		body, err := conn.do(http.MethodGet, "/v1/catalog/node/agent4", nil)
		if err == nil && !bytes.Contains(body, []byte("agent4")) {
			return fmt.Errorf("the node is %.200s", body)
		}
		return err
	})
	if _, err := drive(reads, connections, until(*duration/3)); err != nil {
		return err
	}
	before, errBefore := leader.usage()
	rate, errRate := drive(reads, connections, until(*duration))
	after, errAfter := leader.usage()
	each := (after.cpu - before.cpu).Seconds() / (rate.value * duration.Seconds())
	printRow(count(float64(stored)), count(float64(inUse)), perSecond.format(&rate), fmt.Sprintf("%.0f µs", each*1e6))
	return errors.Join(errBefore, errRate, errAfter)
}

// printLogins sets logins beside plain writes, and those beside a flood of bad logins.
func (l *loginBench) printLogins() error {
	logins, errLogins := measure(l.loginLoad(), connections)
	puts, errPuts := measure(putLoad(l.client.httpAddr()), connections)
	var flood sync.WaitGroup
	var errFlood error
	flood.Go(func() {
		_, errFlood = drive(httpLoad(l.client.httpAddr(), func(conn *httpConn) error {
			if _, err := conn.do(http.MethodPost, "/v1/acl/login", l.forged); err == nil {
				return errors.New("a forged login was accepted")
			}
			return nil
		}), 2*connections, until(*duration*3/2))
	})
	flooded, errFlooded := measure(putLoad(l.client.httpAddr()), connections)
	flood.Wait()
	printHeader("Work, through the client", "Muster (p50, p99)", "Times KV put")
	printRow("KV put", perSecond.format(&puts), "")
	printRow("Login with an RS256 JWT", perSecond.format(&logins), perSecond.ratio(&logins, &puts))
	printRow("KV put, while 128 connections send forged logins", perSecond.format(&flooded), perSecond.ratio(&flooded, &puts))
	return errors.Join(errLogins, errPuts, errFlood, errFlooded)
}

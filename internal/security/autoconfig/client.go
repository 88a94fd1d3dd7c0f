package autoconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"muster/internal/gossip/cloud"
	"muster/internal/lib/disk"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/autoencrypt"
)

// Client is one agent's side of auto_config. It is the autoencrypt.Keeper of the agent's
// certificate. Its methods are for one goroutine at a time.
type Client struct {
	autoencrypt.Names
	// The JWT is CONSUL_INTRO_TOKEN, or else Token, or else what TokenFile holds.
	Token, TokenFile string
	// Servers are hosts with an optional port, or "provider=..." strings.
	Servers []string
	Port    uint16 // of those that have none
	Dialer  *rpc.Dialer
	File    string // empty keeps nothing
	// Adopt is given the settings of a later introduction.
	Adopt  func(model.AgentSettings)
	Logger *slog.Logger

	saved saved
}

// saved is the content of the file.
type saved struct {
	Node, Datacenter string
	Settings         model.AgentSettings
	Certificate      autoencrypt.Issued
}

// Start returns the saved settings. If there are none for this node, it asks the servers
// until one gives them.
func (c *Client) Start(ctx context.Context) (model.AgentSettings, error) {
	err := c.load()
	if err == nil {
		return c.saved.Settings, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		c.Logger.Warn("cannot use the saved settings, so the servers are asked again", "file", c.File, "error", err)
	}
	backoff := pace.Backoff{First: 100 * time.Millisecond, Max: 10 * time.Second, Jitter: 1}
	for {
		err := c.introduce(ctx)
		if err == nil {
			return c.saved.Settings, c.save()
		}
		c.Logger.Warn("cannot start before a server has given this agent its settings", "error", err)
		if !pace.Sleep(ctx, backoff.Next()) {
			return model.AgentSettings{}, context.Cause(ctx)
		}
	}
}

func (c *Client) load() error {
	data, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &c.saved); err != nil {
		return err
	}
	if c.saved.Node != c.Node || c.saved.Datacenter != c.Dialer.Datacenter {
		return fmt.Errorf("they are for node %q in %q", c.saved.Node, c.saved.Datacenter)
	}
	_, err = c.saved.Certificate.Pair()
	return err
}

func (c *Client) save() error {
	if c.File == "" {
		return nil
	}
	data, err := json.Marshal(c.saved)
	if err == nil {
		err = disk.WriteFile(c.File, data)
	}
	if err != nil {
		return fmt.Errorf("cannot save what auto_config gave: %w", err)
	}
	return nil
}

// Held implements autoencrypt.Keeper.
func (c *Client) Held() autoencrypt.Issued { return c.saved.Certificate }

// Keep implements autoencrypt.Keeper.
func (c *Client) Keep(issued autoencrypt.Issued) {
	c.saved.Certificate = issued
	if err := c.save(); err != nil {
		c.Logger.Warn("a restart will bring the old certificate back", "error", err)
	}
}

// Reintroduce implements autoencrypt.Keeper.
func (c *Client) Reintroduce(ctx context.Context) (autoencrypt.Issued, error) {
	if err := c.introduce(ctx); err != nil {
		return autoencrypt.Issued{}, fmt.Errorf("the servers denied the renewal, and a new introduction failed too: %w", err)
	}
	c.Keep(c.saved.Certificate)
	c.Adopt(c.saved.Settings)
	return c.saved.Certificate, nil
}

// introduce tries each server once.
func (c *Client) introduce(ctx context.Context) error {
	jwt, err := c.readJWT()
	if err != nil {
		return err
	}
	request, keyPEM, err := c.NewRequest()
	if err != nil {
		return err
	}
	addresses, faults := c.addresses(ctx)
	for _, address := range addresses {
		welcome, err := c.ask(ctx, address, op.Introduction{JWT: jwt, Certificate: request})
		if err == nil {
			c.saved = saved{c.Node, c.Dialer.Datacenter, welcome.Settings, autoencrypt.Issued{Certificate: welcome.Certificate, KeyPEM: keyPEM}}
			c.Logger.Info("got this agent's settings from a server", "server", address)
			return nil
		}
		if errors.Is(err, model.ErrDenied) {
			return err // every server asks the same leader
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

func (c *Client) ask(ctx context.Context, address string, q op.Introduction) (op.Welcome, error) {
	conn, err := c.Dialer.Dial(ctx, c.Dialer.Datacenter, address, Protocol)
	if err != nil {
		return op.Welcome{}, err
	}
	return autoencrypt.Ask[op.Welcome](ctx, conn, "", q)
}

// readJWT reads the file anew each time, since platforms replace a JWT that expires.
func (c *Client) readJWT() (string, error) {
	jwt := cmp.Or(strings.TrimSpace(os.Getenv("CONSUL_INTRO_TOKEN")), c.Token)
	if jwt == "" && c.TokenFile != "" {
		data, err := os.ReadFile(c.TokenFile)
		if err == nil {
			data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		}
		if err != nil {
			return "", fmt.Errorf("auto_config.intro_token_file: %w", err)
		}
		jwt = strings.TrimSpace(string(data))
	}
	if jwt == "" {
		return "", errors.New("there is no JWT in CONSUL_INTRO_TOKEN, auto_config.intro_token or auto_config.intro_token_file")
	}
	return jwt, nil
}

func (c *Client) addresses(ctx context.Context) (addresses []string, faults []error) {
	for _, server := range c.Servers {
		found := []string{server}
		if strings.Contains(server, "provider=") {
			var err error
			if found, err = cloud.Discover(ctx, server); err != nil {
				faults = append(faults, err)
			}
		}
		for _, address := range found {
			if _, port := model.SplitHostPort(address); port == "" {
				address = net.JoinHostPort(strings.Trim(address, "[]"), strconv.Itoa(int(c.Port)))
			}
			addresses = append(addresses, address)
		}
	}
	return addresses, faults
}

package consul

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

// An agent's directory has one JSON file for each of these, in a folder for each kind.
// The shapes are those that Consul 1.7.3 writes.
const (
	servicesDir = "services"
	checksDir   = "checks"
	ttlsDir     = "checks/state"
	tokensFile  = "acl-tokens.json"
	nodeIDFile  = "node-id"
)

// ReadDataDir reads a Consul agent's data directory, and changes nothing there. Its error
// names every file that could not be read whole.
func ReadDataDir(dir string) (host model.HostState, _ error) {
	id, err := os.ReadFile(filepath.Join(dir, nodeIDFile))
	if errors.Is(err, fs.ErrNotExist) && exists(filepath.Join(dir, "serf")) {
		err = nil // its node_id was configured
	}
	if err != nil {
		return host, fmt.Errorf("it is not a Consul agent's directory that can be read: %w", err)
	}
	var faults []error
	if host.NodeID = strings.ToLower(strings.TrimSpace(string(id))); host.NodeID != "" && !model.IsUUID(host.NodeID) {
		faults = append(faults, fmt.Errorf("%s does not hold a UUID", filepath.Join(dir, nodeIDFile)))
	}
	read := func(path string, parse func(*model.HostState, []byte) error) {
		data, err := os.ReadFile(path)
		if err == nil {
			err = parse(&host, data)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", path, err))
		}
	}
	readAll := func(folder string, parse func(*model.HostState, []byte) error) {
		paths, err := recordFiles(filepath.Join(dir, folder))
		faults = append(faults, err)
		for _, path := range paths {
			read(path, parse)
		}
	}
	if path := filepath.Join(dir, tokensFile); exists(path) {
		read(path, parseTokens)
	}
	readAll(servicesDir, parseService)
	readAll(checksDir, parseCheck)
	readAll(ttlsDir, parseTTL)
	return host, errors.Join(faults...)
}

// LastWritten returns when a Consul agent last changed what ReadDataDir reads. It is zero
// if the directory is gone.
func LastWritten(dir string) (last time.Time) {
	// Files are replaced by renaming, which touches their folder. Serf's is written at each start and stop.
	for _, name := range []string{servicesDir, checksDir, ttlsDir, tokensFile, "serf/local.snapshot"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// recordFiles leaves out folders, and the files of writes that never finished.
func recordFiles(folder string) (paths []string, _ error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasSuffix(entry.Name(), ".tmp") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths, err
}

func parseTokens(host *model.HostState, data []byte) error {
	if err := json.Unmarshal(data, &host.Tokens); err != nil {
		return errors.New("it is not a JSON object of tokens") // the cause could quote one
	}
	if older := host.Tokens["agent_master"]; older != "" {
		host.Tokens["agent_recovery"] = cmp.Or(host.Tokens["agent_recovery"], older)
	}
	delete(host.Tokens, "agent_master")
	return nil
}

type tree = map[string]any

func parseService(host *model.HostState, data []byte) error {
	var file struct {
		Token   string
		Service tree
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	if file.Service == nil {
		return errors.New("it holds no service")
	}
	file.Service["Name"] = file.Service["Service"]
	if addresses, tagged := file.Service["TaggedAddresses"].(tree); tagged {
		delete(addresses, "consul-virtual") // the new cluster gives out its own
	}
	var def model.ServiceDefinition
	if err := decodeWhole(file.Service, &def, "Service", "LocallyRegisteredAsSidecar"); err != nil {
		return fmt.Errorf("service %q: %w", file.Service["ID"], err)
	}
	def.Token = file.Token
	host.Services = append(host.Services, def)
	return def.Validate()
}

func parseCheck(host *model.HostState, data []byte) error {
	var file struct {
		Token   string
		Check   struct{ CheckID, Name, Notes, ServiceID string }
		ChkType tree
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	if file.Check.CheckID == "" {
		return errors.New("it holds no check")
	}
	var def model.CheckDefinition
	// The addresses of an exposed check are worked out anew.
	if err := decodeWhole(file.ChkType, &def, "ProxyHTTP", "ProxyGRPC"); err != nil {
		return fmt.Errorf("check %q: %w", file.Check.CheckID, err)
	}
	if useTLS, given := file.ChkType["H2PingUseTLS"].(bool); given && def.H2PING != "" {
		def.H2PingUseTLS = &useTLS
	}
	def.ID, def.Name, def.Notes, def.ServiceID, def.Token = file.Check.CheckID, file.Check.Name, file.Check.Notes, file.Check.ServiceID, file.Token
	host.Checks = append(host.Checks, def)
	if model.IsMaintenance(def.ID) {
		return nil
	}
	return def.Validate()
}

func parseTTL(host *model.HostState, data []byte) error {
	var file struct {
		CheckID, Output string
		Status          model.Status
		Expires         int64
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	host.TTLs = append(host.TTLs, model.TTLState{CheckID: file.CheckID, Status: file.Status, Output: file.Output, Expires: time.Unix(file.Expires, 0)})
	return file.Status.Validate()
}

// decodeWhole fails if a field is set that out lacks, and that is not to be ignored.
func decodeWhole(fields tree, out any, ignored ...string) error {
	fields = withoutUnset(fields)
	for _, name := range append(ignored, "CreateIndex", "ModifyIndex") {
		delete(fields, name)
	}
	unknown, err := loose.Decode(fields, out)
	if err == nil && len(unknown) > 0 {
		slices.Sort(unknown)
		return fmt.Errorf("it sets %s, which Muster does not have", strings.Join(unknown, ", "))
	}
	return err
}

// freeForm names the fields that hold a user's own keys and values, in which an empty one counts.
var freeForm = []string{"Config", "Meta", "Header", "Arguments", "Weights"}

// withoutUnset drops the fields that Consul writes although nobody set them.
func withoutUnset(fields tree) tree {
	kept := tree{}
	maps.Copy(kept, fields)
	for name, value := range kept {
		switch value := value.(type) {
		case tree:
			if !slices.Contains(freeForm, name) {
				kept[name] = withoutUnset(value)
			}
			if len(kept[name].(tree)) == 0 {
				delete(kept, name)
			}
		case []any:
			for i, item := range value {
				if item, isTree := item.(tree); isTree {
					value[i] = withoutUnset(item)
				}
			}
		default:
			defaultScope := value == "default" && (strings.HasSuffix(name, "Namespace") || strings.HasSuffix(name, "Partition"))
			if value == nil || value == "" || value == false || value == 0.0 || defaultScope {
				delete(kept, name)
			}
		}
	}
	return kept
}

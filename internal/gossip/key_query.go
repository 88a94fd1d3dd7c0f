package gossip

import (
	"context"
	"encoding/base64"
	"log/slog"
	"time"

	"github.com/hashicorp/serf/serf"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// KeyReply is one agent's answer to a model.KeyRequest. Serf's own key queries are not
// used: they count boots rather than nodes, and rewrite the keyring file in place,
// where a crash could damage it.
type KeyReply struct {
	Keys  [][]byte // the primary first
	Error string
}

// maxRelayFactor bounds the extra packets that each answer costs.
const maxRelayFactor = 5

// CheckKeyRequest says what is wrong with a request, if anything.
func CheckKeyRequest(req model.KeyRequest) error {
	if req.RelayFactor > maxRelayFactor {
		return model.ErrInvalid.Errorf("Relay factor must be in range: [0, %d]", maxRelayFactor)
	}
	if req.Verb == model.KeyList {
		return nil
	}
	return checkKey(req.Key)
}

// Keyring has every live member carry out a request, and reports what they
// said. Members that failed at it, or did not answer, are in Messages.
func (p *Pool) Keyring(ctx context.Context, req model.KeyRequest) (model.KeyReport, error) {
	report := model.KeyReport{
		WAN: p.opts.WAN, Datacenter: p.Self().Datacenter,
		Keys: map[string]int{}, PrimaryKeys: map[string]int{}, Messages: map[string]string{},
	}
	if err := p.keys.CheckManageable(); err != nil {
		return report, err
	}
	payload, err := codec.Marshal(req)
	if err != nil {
		return report, err
	}
	p.keyMu.Lock()
	defer p.keyMu.Unlock()
	asked := map[model.Boot]string{}
	for _, m := range append(p.view.Load().peers(), p.Self()) {
		asked[m.Boot] = p.displayName(m)
	}
	report.NumNodes = len(asked)
	query, err := p.serf.Query(keyQueryName, payload, &serf.QueryParam{
		RelayFactor: req.RelayFactor, Timeout: max(p.serf.DefaultQueryTimeout(), 5*time.Second),
	})
	if err != nil {
		return report, err
	}
	defer query.Close()
	defer context.AfterFunc(ctx, query.Close)()
	for response := range query.ResponseCh() {
		from := parseSerfName(response.From)
		if name, ok := asked[from]; ok {
			delete(asked, from)
			tally(&report, name, response.Payload)
		}
		if len(asked) == 0 {
			break
		}
	}
	for _, name := range asked {
		report.Messages[name] = "no answer"
	}
	return report, ctx.Err()
}

func tally(report *model.KeyReport, name string, payload []byte) {
	var reply KeyReply
	if err := codec.Unmarshal(payload, &reply); err != nil {
		reply.Error = err.Error()
	}
	reply.AddTo(report, name)
}

// AddTo counts the reply of the named member in a report.
func (r KeyReply) AddTo(report *model.KeyReport, name string) {
	if r.Error != "" {
		report.Messages[name] = r.Error
	}
	for i, key := range r.Keys {
		text := base64.StdEncoding.EncodeToString(key)
		report.Keys[text]++
		if i == 0 {
			report.PrimaryKeys[text]++
		}
	}
}

// Answer carries out a request.
func (k *Keyring) Answer(req model.KeyRequest, log *slog.Logger) KeyReply {
	if err := k.CheckManageable(); err != nil {
		return KeyReply{Error: err.Error()}
	}
	if req.Verb == model.KeyList {
		return KeyReply{Keys: k.Keys()}
	}
	if err := k.apply(req.Verb, req.Key); err != nil {
		return KeyReply{Error: err.Error()}
	}
	log.Info("changed the keyring", "operation", req.Verb)
	return KeyReply{}
}

func (p *Pool) answerKeyQuery(query *serf.Query) {
	var req model.KeyRequest
	var reply KeyReply
	if err := codec.Unmarshal(query.Payload, &req); err != nil {
		reply.Error = err.Error()
	} else {
		reply = p.keys.Answer(req, p.log)
	}
	payload, err := codec.Marshal(reply)
	if err == nil {
		err = query.Respond(payload)
	}
	if err != nil {
		p.log.Warn("cannot answer a keyring request", "error", err)
	}
}

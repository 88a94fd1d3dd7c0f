package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"muster/internal/mesh/plan"
	"muster/internal/model"
)

const maxErrorBytes = 4096

var refusals = map[int]model.Kind{
	http.StatusBadRequest: model.ErrInvalid,
	http.StatusForbidden:  model.ErrDenied,
	http.StatusNotFound:   model.ErrNotFound,
}

// HTTP opens streams on the agent's HTTP API at a URL such as "http://127.0.0.1:8500". It calls
// token for each stream, so that a token's file is read again.
func HTTP(httpClient *http.Client, agentURL string, token func() (string, error), request plan.Request) Opener {
	target := agentURL + plan.Path + "?" + request.Query().Encode()
	return func(ctx context.Context) (Stream, error) {
		secret, err := token()
		if err != nil {
			return nil, err
		}
		get, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
		if err != nil {
			return nil, model.ErrInvalid.Errorf("the agent's address: %w", err)
		}
		get.Header.Set("X-Consul-Token", secret)
		response, err := httpClient.Do(get)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK {
			return httpStream{response.Body, json.NewDecoder(response.Body)}, nil
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough
		kind := cmp.Or(refusals[response.StatusCode], model.ErrFailed)
		return nil, kind.Errorf("the agent answered %s: %s", response.Status, text)
	}
}

type httpStream struct {
	io.Closer
	decoder *json.Decoder
}

func (s httpStream) Recv() (plan.Update, error) {
	var update plan.Update
	err := s.decoder.Decode(&update)
	if errors.Is(err, io.EOF) {
		err = errors.New("the agent ended the stream")
	}
	return update, err
}

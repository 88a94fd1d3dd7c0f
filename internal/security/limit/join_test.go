package limit

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestJoinedWritesArriveWholeAndInOrder(t *testing.T) {
	body := func(size int) []byte { return bytes.Repeat([]byte("0123456789a"), size/11+1)[:size] }
	server := httptest.NewUnstartedServer(NewHTTP(time.Minute, time.Minute).Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		padding, _ := strconv.Atoi(r.FormValue("padding"))
		w.Header().Set("Padding", strings.Repeat("x", padding))
		if !r.Form.Has("chunked") {
			w.Header().Set("Content-Length", strconv.Itoa(2*size))
		}
		_, _ = w.Write(body(size))
		_, _ = w.Write(body(size))
	})))
	server.Listener = NewConns("").Watch(server.Listener)
	RefuseExcess(server.Config)
	server.Start()
	defer server.Close()

	for _, size := range []int{1, writeBuffer, 2*writeBuffer + 1, 62_000, 1 << 20} {
		for _, shape := range []string{"", "&chunked", "&padding=10000"} {
			url := server.URL + "?size=" + strconv.Itoa(size) + shape
			head, err := server.Client().Head(url)
			require.NoError(t, err)
			require.NoError(t, head.Body.Close())
			response, err := server.Client().Get(url)
			require.NoError(t, err)
			got, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			require.True(t, bytes.Equal(bytes.Repeat(body(size), 2), got), url)
		}
	}
}

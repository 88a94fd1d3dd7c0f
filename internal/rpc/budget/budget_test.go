package budget

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

func take(t *testing.T, b *Budget, size int64, peer *Transfer) *Share {
	t.Helper()
	share, err := b.Take(t.Context(), size, peer)
	if err != nil {
		t.Error(err)
	}
	return share
}

func TestBudgetServesInOrderAndThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New("things", 10, time.Minute)
		first := take(t, b, 1000, nil) // larger than the whole budget
		granted := make(chan int, 3)
		for i := range 3 {
			go func() {
				if _, err := b.Take(t.Context(), 6, nil); errors.Is(err, model.ErrRateLimited) {
					i = -1
				}
				granted <- i
			}()
			synctest.Wait()
		}
		if len(granted) > 0 {
			t.Fatal("a share was given from a budget that was used up")
		}
		first.Release()
		if a, b, c := <-granted, <-granted, <-granted; a+b != 1 || c != -1 {
			t.Errorf("got %d, %d and %d, want the first two served and the last refused", a, b, c)
		}
		time.Sleep(stallCheck)
	})
}

func TestPinnedDataCountsOnce(t *testing.T) {
	b, data := New("things", 10, 0), make([]byte, 6)
	first, second := b.Pin(data, nil), b.Pin(data, nil)
	for i, share := range []*Share{first, second} {
		if b.used != 6 {
			t.Errorf("after %d releases, %d bytes are used", i, b.used)
		}
		share.Release()
	}
	if b.used != 0 || len(b.pinned) != 0 {
		t.Errorf("%d bytes are left", b.used)
	}
}

func TestAStalledPeerIsDroppedOnlyWhileOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New("things", 10, time.Minute)
		hold := func(ours net.Conn) chan error {
			peer, ended := &Transfer{Drop: func() { ours.Close() }}, make(chan error, 1)
			share := take(t, b, 5, peer)
			go func() {
				defer share.Release()
				_, err := peer.Write(ours, make([]byte, 40*Piece), func() {})
				ended <- err
			}()
			return ended
		}
		toStalled, _ := net.Pipe()
		toSlow, slowPeer := net.Pipe()
		stalled, slow := hold(toStalled), hold(toSlow)
		go func() {
			for range 40 {
				time.Sleep(stallTime / 2)
				_, _ = io.CopyN(io.Discard, slowPeer, Piece)
			}
		}()
		time.Sleep(5 * stallTime)
		if len(stalled) > 0 {
			t.Fatal("it was dropped while nobody waited")
		}
		take(t, b, 5, nil).Release()
		if errStalled, errSlow := <-stalled, <-slow; errStalled == nil || errSlow != nil {
			t.Errorf("the stalled peer got %v, and the slow one %v", errStalled, errSlow)
		}
	})
}

func TestSizeOfIsCloseToTheEncoding(t *testing.T) {
	text := strings.Repeat("x", 300)
	for name, value := range map[string]any{
		"small keys": []*model.KVEntry{{Key: "app/key", Value: []byte("v")}, nil, {Key: "app/other"}},
		"a value":    &model.KVEntry{Value: make([]byte, 500_000)},
		"names":      map[string][]string{"web": {text, text}},
		"instances": []model.Instance{{
			Node: &model.Node{Meta: map[string]string{"k": text}}, Service: &model.Service{Tags: []string{text}},
			Checks: []*model.Check{{Output: text}},
		}},
		"a token": model.Token{Description: text, CreateTime: time.Now()},
	} {
		encoded, err := codec.Marshal(value)
		if got, want := SizeOf(value), int64(len(encoded)); err != nil || got < want*2/3 || got > want*2 {
			t.Errorf("%s: estimated %d bytes of %d: %v", name, got, want, err)
		}
	}
}

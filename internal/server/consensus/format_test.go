package consensus

import (
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/codec"
)

// Disks hold these, so they may be added to and never changed.
func TestTheRecordAndTheMarksKeepTheirStoredForm(t *testing.T) {
	data, err := codec.Marshal(record{DiskID: "d", Recovery: &recovery{Index: 7, Reason: "r"}, membership: membership{
		Lineage: lineage{"c", []string{"e"}, []byte{1}}, Secret: "s", Founders: []raft.Server{{ID: "i", Address: "a"}},
	}})
	require.NoError(t, err)
	text, err := cbor.Diagnose(data)
	require.NoError(t, err)
	require.Equal(t, `{"DiskID": "d", "Secret": "s", "Lineage": {"Seal": h'01', "Epoch": ["e"], "ClusterID": "c"}, `+
		`"Founders": [{"ID": "i", "Address": "a", "Suffrage": 0}], "Recovery": {"Index": 7, "Reason": "r"}}`, text)
	require.Equal(t, []mark{"", "announce", "piece", "restore", "settle"}, []mark{markCommands, markAnnounce, markPiece, markRestore, markSettle})
}

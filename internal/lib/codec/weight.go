package codec

// What a decoded element of a list, and a field or entry of a map, may take in
// memory beyond its encoded bytes.
const (
	elementWeight = 256
	pairWeight    = 32
)

// CBOR's major types, from RFC 8949.
const (
	majorBytes = 2
	majorText  = 3
	majorArray = 4
	majorMap   = 5
)

// Weight estimates the bytes of memory that decoding data takes. Its length does
// not tell: one byte in a list can become a whole empty record.
//
// It reads only the head of each item. Unmarshal refuses what is malformed.
func Weight(data []byte) int64 {
	weight := int64(len(data))
	for len(data) > 0 {
		major, info := data[0]>>5, data[0]&0x1f
		data = data[1:]
		length := uint64(info)
		if info >= 24 && info <= 27 {
			width := min(1<<(info-24), len(data))
			length = 0
			for _, b := range data[:width] {
				length = length<<8 | uint64(b)
			}
			data = data[width:]
		}
		count := int64(min(length, uint64(len(data))))
		switch major {
		case majorBytes, majorText:
			data = data[count:]
		case majorArray:
			weight += count * elementWeight
		case majorMap:
			weight += count * pairWeight
		}
	}
	return weight
}

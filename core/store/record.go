package store

import "fmt"

// Record is any message of records.proto.
type Record interface {
	MarshalVT() ([]byte, error)
	MarshalToSizedBufferVT([]byte) (int, error)
	SizeVT() int
	UnmarshalVT([]byte) error
}

// Decode returns the record that value holds. It keeps no reference to value.
func Decode[T any, P interface {
	*T
	Record
}](value []byte) (P, error) {
	record := P(new(T))
	if err := record.UnmarshalVT(value); err != nil {
		return nil, fmt.Errorf("decode %T: %w", record, err)
	}
	return record, nil
}

// Encode returns a record's value, which is not nil.
func Encode(record Record) []byte {
	value := make([]byte, record.SizeVT())
	_, _ = record.MarshalToSizedBufferVT(value) // it fails only if the buffer is too small
	return value
}

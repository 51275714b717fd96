// Package previewtest makes images for tests.
package previewtest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"slices"
)

// Marked returns a white image whose top left quarter is red and top right quarter blue.
func Marked(width, height int) *image.RGBA {
	marked := image.NewRGBA(image.Rect(0, 0, width, height))
	fill := func(area image.Rectangle, c color.Color) {
		draw.Draw(marked, area, image.NewUniform(c), image.Point{}, draw.Src)
	}
	fill(marked.Rect, color.White)
	fill(image.Rect(0, 0, width/2, height/2), color.RGBA{R: 255, A: 255})
	fill(image.Rect(width/2, 0, width, height/2), color.RGBA{B: 255, A: 255})
	return marked
}

// JPEG encodes an image with an EXIF orientation.
func JPEG(source image.Image, orientation byte) []byte {
	var plain bytes.Buffer
	_ = jpeg.Encode(&plain, source, nil) // a buffer takes every write
	exif := slices.Concat(
		[]byte("Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08"),                 // big-endian, with the directory next
		[]byte{0, 1, 0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0}, // its one tag, a short
		[]byte{0, 0, 0, 0},
	)
	return slices.Concat(plain.Bytes()[:2], []byte{0xff, 0xe1, 0, byte(len(exif) + 2)}, exif, plain.Bytes()[2:])
}

// PNG encodes an image.
func PNG(source image.Image) []byte {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, source) // a buffer takes every write
	return encoded.Bytes()
}

// Bomb returns a tiny PNG whose header claims a square of this side.
func Bomb(side uint32) []byte {
	bomb := PNG(Marked(2, 2))
	header := bomb[12:29] // the chunk's type and data, which its checksum follows
	binary.BigEndian.PutUint32(header[4:], side)
	binary.BigEndian.PutUint32(header[8:], side)
	binary.BigEndian.PutUint32(bomb[29:], crc32.ChecksumIEEE(header))
	return bomb
}

;; Copies standard input to standard output in upper case.
;; Memory: 0 the buffer's address, 4 its length, 8 a count of bytes, 16 onwards the buffer.
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "_start") (local $at i32) (local $byte i32)
    (i32.store (i32.const 0) (i32.const 16))
    (loop $pieces
      (i32.store (i32.const 4) (i32.const 4096))
      (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
      (local.set $at (i32.load (i32.const 8)))
      (if (i32.eqz (local.get $at)) (then (return)))
      (i32.store (i32.const 4) (local.get $at))
      (loop $bytes
        (local.set $at (i32.sub (local.get $at) (i32.const 1)))
        (local.set $byte (i32.load8_u offset=16 (local.get $at)))
        (if (i32.lt_u (i32.sub (local.get $byte) (i32.const 0x61)) (i32.const 26))
          (then (i32.store8 offset=16 (local.get $at) (i32.sub (local.get $byte) (i32.const 32)))))
        (br_if $bytes (local.get $at)))
      (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
      (br $pieces))))

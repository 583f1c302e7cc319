/* A small Cortex-M4F. The link fails if the firmware outgrows it. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 32K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4K
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  /* The stack comes first, so that it could only overflow out of RAM. */
  .bss (NOLOAD) : { *(.bss.stack) zeros_start = .; *(.bss*) zeros_end = .; } > RAM
  .data : { *(.data*) } > RAM
}

ASSERT(SIZEOF(.data) == 0, "reset does not copy initial data")

# The 64 KiB ROM of an emulated PC. It enables AVX-512, makes each call of a list, and stops for the debugger.
# A call's record has the function, its two arguments and a place for its result. A null function ends the list.

    .set ROM, 0xffff0000
    .set LIST, 0x200000             # the stack is below it
    .set PAGE_TABLES, 0x1000
    .set INTERRUPTS, 0x3000

    .code16
start:
    movl $PAGE_TABLES + 0x1003, PAGE_TABLES
    .irp gigabyte, 0, 1, 2, 3       # each is one page, at its own address
    movl $\gigabyte << 30 | 0x83, PAGE_TABLES + 0x1000 + 8 * \gigabyte
    .endr
    mov $PAGE_TABLES, %eax
    mov %eax, %cr3
    mov $0x40620, %eax              # long addresses, SSE and XSAVE
    mov %eax, %cr4
    mov $0xc0000080, %ecx           # long mode
    mov $0x100, %eax
    xor %edx, %edx
    wrmsr
    lgdtl %cs:segments_pointer - start
    mov $0x80000023, %eax           # paging and protection
    mov %eax, %cr0
    ljmpl $8, $ROM + long - start

    .code64
long:
    xor %ecx, %ecx
    mov $0xe7, %eax                 # the state of SSE, AVX and AVX-512
    xsetbv
    mov $INTERRUPTS, %edi           # every exception stops the run
    movabs $(ROM << 32) | 0x8e0000080000 | (stop - start), %rax
1:  mov %rax, (%rdi)
    add $16, %edi
    cmp $INTERRUPTS + 32 * 16, %edi
    jne 1b
    lidt interrupts_pointer(%rip)
    mov $LIST, %esp
    mov $LIST, %ebx
next:
    cmpq $0, (%rbx)
    je stop
    mov 8(%rbx), %rdi
    mov 16(%rbx), %rsi
    call *(%rbx)
    mov %eax, %eax
    mov %rax, 24(%rbx)
    add $32, %rbx
    jmp next
stop:
    xchg %bx, %bx                   # Bochs's breakpoint
    jmp stop

segments:
    .quad 0, 0x00209b0000000000
segments_pointer:
    .word 15
    .long ROM + segments - start
interrupts_pointer:
    .word 32 * 16 - 1
    .quad INTERRUPTS

    .org 0xfff0                     # where a processor begins
    .code16
    jmp start
    .org 0x10000

#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 231
#define EINTR 4

// func cloneAndCall(number, a1, a2, a3 uintptr, calls *call) (result uintptr)
TEXT ·cloneAndCall(SB), NOSPLIT, $0-48
	CALL runtime·entersyscall(SB)
	MOVQ number+0(FP), AX
	MOVQ a1+8(FP), DI
	MOVQ a2+16(FP), SI
	MOVQ a3+24(FP), DX
	XORQ R10, R10
	XORQ R8, R8
	MOVQ calls+32(FP), R12
	SYSCALL
	TESTQ AX, AX
	JEQ  child
	MOVQ AX, result+40(FP)
	CALL runtime·exitsyscall(SB)
	RET

next:
	ADDQ $call__size, R12

child:
	MOVQ call_number(R12), AX
	MOVQ (call_args+0)(R12), DI
	MOVQ (call_args+8)(R12), SI
	MOVQ (call_args+16)(R12), DX
	MOVQ (call_args+24)(R12), R10
	SYSCALL
	CMPQ AX, $-EINTR
	JEQ  child
	MOVQ AX, call_result(R12)
	TESTQ AX, AX
	JGE  next
	CMPQ call_mayFail(R12), $0
	JNE  next
	MOVQ $SYS_exit_group, AX
	MOVQ $127, DI
	SYSCALL
	INT  $3

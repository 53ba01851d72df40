// For Yosys's techmap: a product with a constant becomes one adder for each of the constant's signed digits.
// Yosys's own mapping is a whole array of partial products, which can be three times the size.
(* techmap_celltype = "$mul" *)
module constant_product (A, B, Y);
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  parameter [B_WIDTH-1:0] _TECHMAP_CONSTMSK_B_ = 0, _TECHMAP_CONSTVAL_B_ = 0;
  input [A_WIDTH-1:0] A;
  input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;
  wire _TECHMAP_FAIL_ = !(&_TECHMAP_CONSTMSK_B_);

  // Where k and 3k differ, k has a digit: +1 if the bit is 3k's, and -1 if it is k's.
  localparam [B_WIDTH+1:0] ONCE = {{2{B_SIGNED && _TECHMAP_CONSTVAL_B_[B_WIDTH-1]}}, _TECHMAP_CONSTVAL_B_};
  localparam [B_WIDTH+1:0] THRICE = 3 * ONCE;
  localparam [B_WIDTH:0] PLUS = (THRICE & ~ONCE) >> 1;
  localparam [B_WIDTH:0] MINUS = (ONCE & ~THRICE) >> 1;

  wire signed [A_WIDTH:0] x = {A_SIGNED && A[A_WIDTH-1], A};
  wire [B_WIDTH:0] lower;  // each step makes one more bit final
  genvar digit;
  for (digit = 0; digit <= B_WIDTH; digit = digit + 1) begin : step
    wire signed [A_WIDTH+1:0] carried;
    if (digit == 0) assign carried = 0;
    else assign carried = step[digit-1].sum >>> 1;
    wire signed [A_WIDTH+1:0] sum = PLUS[digit] ? carried + x : MINUS[digit] ? carried - x : carried;
    assign lower[digit] = sum[0];
  end
  assign Y = $signed({step[B_WIDTH].sum[A_WIDTH+1:1], lower});
endmodule

// nextpnr-ice40 cannot route a carry cell that has one net on both inputs, as in `x + 2*x` above the sign bit,
// and never stops trying. The carry out of such a cell is that net.
module SB_CARRY (output CO, input I0, I1, CI);
  parameter _TECHMAP_BITS_CONNMAP_ = 0;
  parameter _TECHMAP_CONNMAP_I0_ = 0;
  parameter _TECHMAP_CONNMAP_I1_ = 1;
  parameter _TECHMAP_CONSTMSK_I0_ = 0;
  wire _TECHMAP_FAIL_ = _TECHMAP_CONNMAP_I0_ != _TECHMAP_CONNMAP_I1_ || _TECHMAP_CONSTMSK_I0_;
  assign CO = I0;
endmodule

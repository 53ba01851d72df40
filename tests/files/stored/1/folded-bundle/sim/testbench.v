// Plays sim/vectors.txt into the core, with random stalls, and checks every word that comes out.
// From the bundle's folder:  iverilog -o testbench sim/testbench.v rtl/*.v && vvp testbench
module testbench;
  reg clk = 0, rst = 1, checking = 1, response_ready = 1;
  always #5 clk = ~clk;
  reg [15:0] request_payload = 0;
  reg request_valid = 0;
  wire request_ready;
  reg [27:0] load_payload = 0;
  reg load_valid = 0;
  wire load_ready;
  wire [0:0] response_payload;
  wire response_valid;
  wire [45:0] layer1_sums_payload;
  wire layer1_sums_valid;

  layers core (
    .request_payload(request_payload), .request_valid(request_valid), .request_ready(request_ready),
    .load_payload(load_payload), .load_valid(load_valid), .load_ready(load_ready),
    .response_payload(response_payload), .response_valid(response_valid), .response_ready(response_ready),
    .layer1_sums_payload(layer1_sums_payload), .layer1_sums_valid(layer1_sums_valid),
    .clk(clk), .rst(rst)
  );

  integer tick = 0, last_move = 0, patience = 0, due = 0, checked = 0, seed = 1;
  always @(posedge clk) begin
    tick <= tick + 1;
    response_ready <= $random(seed) % 4 != 0;
    if (response_valid === 1) last_move = tick;
    if (tick - last_move > patience + 100) $fatal(1, "FAIL at tick %0d: the core hangs", tick);
  end

  // The file is looked for where +vectors=PATH says, then from the bundle's folder, then from sim/.
  reg [8*1024-1:0] path;
  function automatic integer open_vectors(input unused);
    begin
      open_vectors = $fopen($value$plusargs("vectors=%s", path) ? path : "sim/vectors.txt", "r");
      if (open_vectors == 0) open_vectors = $fopen("vectors.txt", "r");
      if (open_vectors == 0) $fatal(1, "FAIL: cannot open sim/vectors.txt; give +vectors=PATH");
    end
  endfunction

  integer response_file;
  reg [8*64-1:0] response_line;
  reg [45:0] response_expected;
  initial response_file = open_vectors(0);
  always @(posedge clk)
    if (checking && !rst && response_valid !== 0 && response_ready) begin
      response_line = 0;
      while (response_line != "response")
        if ($fscanf(response_file, "%s %h", response_line, response_expected) != 2)
          $fatal(1, "FAIL at tick %0d: response gives a word too many", tick);
      if (response_valid !== 1 || response_payload !== response_expected)
        $fatal(1, "FAIL at tick %0d: response is %0h, and the model has %0h", tick, response_payload, response_expected);
      checked = checked + 1;
    end

  integer layer1_sums_file;
  reg [8*64-1:0] layer1_sums_line;
  reg [45:0] layer1_sums_expected;
  initial layer1_sums_file = open_vectors(0);
  always @(posedge clk)
    if (checking && !rst && layer1_sums_valid !== 0) begin
      layer1_sums_line = 0;
      while (layer1_sums_line != "layer1_sums")
        if ($fscanf(layer1_sums_file, "%s %h", layer1_sums_line, layer1_sums_expected) != 2)
          $fatal(1, "FAIL at tick %0d: layer1_sums gives a word too many", tick);
      if (layer1_sums_valid !== 1 || layer1_sums_payload !== layer1_sums_expected)
        $fatal(1, "FAIL at tick %0d: layer1_sums is %0h, and the model has %0h", tick, layer1_sums_payload, layer1_sums_expected);
      checked = checked + 1;
    end

  integer file;
  reg [8*64-1:0] line;
  reg [45:0] word;
  initial begin
    file = open_vectors(0);
    @(posedge clk) rst <= 0;
    while ($fscanf(file, "%s %h", line, word) == 2)
      case (line)
        "request": begin
          while ($random(seed) % 4 == 0) @(posedge clk);
          request_payload <= word;
          request_valid <= 1;
          @(posedge clk);
          while (request_ready !== 1) @(posedge clk);
          request_valid <= 0;
          last_move = tick;
        end
        "load": begin
          while ($random(seed) % 4 == 0) @(posedge clk);
          load_payload <= word;
          load_valid <= 1;
          @(posedge clk);
          while (load_ready !== 1) @(posedge clk);
          load_valid <= 0;
          last_move = tick;
        end
        "patience": patience = word;
        "drain": while (checked < due) @(posedge clk);
        "ignore": checking <= 0;
        "reset": begin
          repeat (word[31:0]) @(posedge clk) last_move = tick;
          rst <= 1;
          @(posedge clk) {rst, checking} <= 2'b01;
        end
        default: due = due + 1;
      endcase
    repeat (64) @(posedge clk) last_move = tick;
    if (checked == 0 || checked != due) $fatal(1, "FAIL: checked %0d words of %0d", checked, due);
    $display("PASS: checked %0d words", checked);
    $finish;
  end
endmodule

export interface Block {
  id: number;
  blockSize: number;
  blockBytes: number;
}

const BLOCKS: Record<string, Block> = {
  f32: { id: 0, blockSize: 1, blockBytes: 4 },
  f16: { id: 1, blockSize: 1, blockBytes: 2 },
  q4_0: { id: 2, blockSize: 32, blockBytes: 18 },
  q8_0: { id: 8, blockSize: 32, blockBytes: 34 },
  q4_k: { id: 12, blockSize: 256, blockBytes: 144 },
};

export function blockOf(type: string): Block {
  const block = BLOCKS[type];
  if (!block) throw new RangeError(`ggml has no type ${type}`);
  return block;
}

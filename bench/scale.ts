export default async function scale(): Promise<void> {}
